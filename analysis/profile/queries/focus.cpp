#include "profile/queries/focus.h"

namespace biopsy {

bool names_function(std::string_view wanted, std::string_view function) {
  if (function == wanted) return true;
  if (wanted.empty() || !function.ends_with(wanted) || function.starts_with("block ")) return false;
  const char before = function[function.size() - wanted.size() - 1];
  return before == ':' || before == '#' || before == '.';
}

}  // namespace biopsy
