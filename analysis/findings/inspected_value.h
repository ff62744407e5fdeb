#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/named_value.h"

namespace biopsy {

struct InspectOptions {
  uint64_t depth = 4;
  uint64_t most_fields = 100;
  uint64_t string_bytes = uint64_t{1} << 30;  // of an object that is a string
  bool from_end = false;                      // the last fields in place of the first
  std::string symbols_file;

  ValueLimits of_whole(bool is_string) const {
    return {depth, most_fields, is_string ? string_bytes : 4096, 1 << 16};
  }
  static ValueLimits of_field(bool is_string) {
    return is_string ? ValueLimits{.string_bytes = 1 << 20} : ValueLimits{.depth = 2, .bytes = 160};
  }
};

// One object, as `heap inspect` shows it.
struct InspectedValue {
  Address address;
  std::string type;
  std::string value;
  std::vector<NamedValue> fields;
  uint64_t field_count = 0;  // with those that were left out
  bool has_keys = false;     // the names of its fields are values too
  std::vector<std::string> notes;

  bool operator==(const InspectedValue&) const = default;
};

}  // namespace biopsy
