#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "target/symbols/elf_file.h"

namespace biopsy::ruby {

constexpr int32_t kAbsent = -1;

// The offsets, sizes and constants of one Ruby.
struct Layout {
#define FIELD(name, spellings) int32_t name = kAbsent;
#define OPTIONAL FIELD
#include "ruby/vm/layout_fields.inc"
#undef OPTIONAL
#undef FIELD
};

struct LayoutField {
  std::string_view name;
  std::string_view spellings;
  int32_t Layout::*member;
  bool required;
};

std::vector<LayoutField> layout_fields();

// The generated layouts of a series such as "3.3", which are to be checked against the target.
std::vector<Layout> known_layouts(std::string_view series);

// Throws an Error that names the first required field that the file's DWARF lacks.
Layout layout_from_dwarf(const ElfFile& file);

}  // namespace biopsy::ruby
