#pragma once

#include <cstdlib>
#include <string>

namespace biopsy::test {

// How often to repeat something: the short form, unless scripts/soak has set `variable`.
inline int rounds(const char* variable, int short_form) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoi(value) : short_form;
}

}  // namespace biopsy::test
