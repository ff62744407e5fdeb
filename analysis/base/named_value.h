#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/address.h"

namespace biopsy {

// A variable, a field or an entry of the program's.
struct NamedValue {
  std::string name;
  std::string value;  // as its language would print it
  Address address;    // null for a value that is no object, such as a small integer
  bool may_be_stale = false;

  auto operator<=>(const NamedValue&) const = default;
};

// Where the text of a value is cut, with a "…".
struct ValueLimits {
  uint64_t depth = 3;
  uint64_t items = 20;  // of each collection
  uint64_t string_bytes = 200;
  uint64_t bytes = 400;  // of all the text; what is open by then is still closed
};

}  // namespace biopsy
