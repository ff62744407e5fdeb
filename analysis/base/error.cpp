#include "base/error.h"

#include <cctype>
#include <system_error>

namespace biopsy {

std::string describe_errno(int number) {
  std::string text = std::generic_category().message(number);
  if (!text.empty()) text[0] = static_cast<char>(std::tolower(text[0]));
  return text;
}

}  // namespace biopsy
