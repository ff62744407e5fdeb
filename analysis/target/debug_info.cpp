#include "target/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

#include "target/definitions.h"

namespace biopsy {
namespace {

constexpr int kDeepestScope = 256;

uint32_t number_of(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, attribute_name, &attribute), &number);
  return static_cast<uint32_t>(number);
}

std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

// Appends the functions under `parent` that hold `address`, outermost first.
bool find_functions(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& found) {
  Dwarf_Die child;
  if (depth > kDeepestScope || dwarf_child(&parent, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if (tag == DW_TAG_namespace) {
      if (find_functions(child, address, depth + 1, found)) return true;
    } else if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
      if (is_function) found.push_back(child);
      find_functions(child, address, depth + 1, found);
      return true;
    }
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

Frame position_of_instruction(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  if (row == nullptr) return {};
  int line = 0;
  int column = 0;
  dwarf_lineno(row, &line);
  dwarf_linecol(row, &column);
  return {.file = text_or_empty(dwarf_linesrc(row, nullptr, nullptr)),
          .line = static_cast<uint32_t>(line),
          .column = static_cast<uint32_t>(column)};
}

Frame position_of_call(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  const char* file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr);
  return {.file = text_or_empty(file),
          .line = number_of(inlined, DW_AT_call_line),
          .column = number_of(inlined, DW_AT_call_column)};
}

template <typename Range>
void read_ranges(Dwarf* dwarf, std::vector<Range>& ranges) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr &&
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr == nullptr) continue;  // a kind of unit that libdw does not know
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
      // Code that the linker dropped is left at address 0.
      if (start != 0 && start < end) ranges.push_back({start, end, dwarf_dieoffset(&die)});
    }
  }
  std::sort(ranges.begin(), ranges.end(),
            [](const Range& a, const Range& b) { return a.start < b.start; });
}

template <typename Range>
bool find_unit(Dwarf* dwarf, const std::vector<Range>& ranges, uint64_t address, Dwarf_Die& unit) {
  const auto after = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const Range& r) { return r.start <= address; });
  return after != ranges.begin() && address < after[-1].end &&
         dwarf_offdie(dwarf, after[-1].unit_offset, &unit) != nullptr;
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr)) {
  read_ranges(dwarf_, ranges_);
}

DebugInfo::~DebugInfo() {
  dwarf_end(dwarf_);
}

std::vector<Frame> DebugInfo::frames_at(uint64_t address) const {
  Dwarf_Die unit;
  if (!find_unit(dwarf_, ranges_, address, unit)) return {};

  std::vector<Dwarf_Die> functions;
  find_functions(unit, address, 0, functions);
  std::vector<Frame> frames{position_of_instruction(unit, address)};
  for (size_t level = functions.size(); level-- > 0;) {
    frames.back().function = text_or_empty(dwarf_diename(&functions[level]));
    if (level > 0) frames.push_back(position_of_call(unit, functions[level]));
  }
  return frames;
}

Definitions::Definitions(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr)) {
  read_ranges(dwarf_, ranges_);
}

Definitions::~Definitions() {
  dwarf_end(dwarf_);
}

std::vector<Frame> Definitions::at(uint64_t address) const {
  Dwarf_Die unit;
  if (!find_unit(dwarf_, ranges_, address, unit)) return {};
  std::vector<Dwarf_Die> functions;
  find_functions(unit, address, 0, functions);
  std::vector<Frame> places;
  for (size_t level = functions.size(); level-- > 0;) {
    int line = 0;
    dwarf_decl_line(&functions[level], &line);
    places.push_back({.file = text_or_empty(dwarf_decl_file(&functions[level])),
                      .line = static_cast<uint32_t>(line)});
  }
  return places;
}

}  // namespace biopsy
