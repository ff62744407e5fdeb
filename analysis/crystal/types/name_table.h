#pragma once

#include <string_view>
#include <vector>

#include "crystal/types/image.h"

namespace biopsy::crystal {

// The table that newer compilers emit for `Class#name`.
struct NameTable {
  std::vector<std::string_view> names;  // by id; may run on into other Strings
  size_t classes = 0;                   // the ids below this are Nil's and those of classes
};

// It is found by its shape, so it needs no symbols. Empty if there is none.
NameTable find_name_table(const Image& image);

}  // namespace biopsy::crystal
