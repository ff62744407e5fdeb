#include "target/symbols/debug_info.h"

#include <algorithm>

#include "target/symbols/dwarf_walk.h"

namespace biopsy {
namespace {

constexpr int kDeepestScope = 256;

std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

// Visits the functions that are part of no other.
void for_each_function(Dwarf_Die& parent, int depth, const auto& visit) {
  if (depth > kDeepestScope) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace) for_each_function(child, depth + 1, visit);
    if (tag == DW_TAG_subprogram) visit(child);
  });
}

// Appends the functions under `parent` that hold `address`, outermost first.
void find_functions(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& found) {
  Dwarf_Die child;
  if (depth > kDeepestScope || dwarf_child(&parent, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
      if (is_function) found.push_back(child);
      find_functions(child, address, depth + 1, found);
      return;
    }
  } while (dwarf_siblingof(&child, &child) == 0);
}

void add_ranges(Dwarf_Die& die, auto& ranges) {
  for_each_range(die, [&](uint64_t start, uint64_t end) {
    ranges.push_back({start, end, dwarf_dieoffset(&die)});
  });
}

// Of several with the same code, as after the linker folded them, it gives the first.
std::optional<Dwarf_Die> die_at(Dwarf* dwarf, const auto& ranges, uint64_t address) {
  const auto start_of = [](const auto& range) { return range.start; };
  const auto after = std::ranges::upper_bound(ranges, address, {}, start_of);
  if (after == ranges.begin()) return std::nullopt;
  const auto first = std::ranges::lower_bound(ranges, after[-1].start, {}, start_of);
  const auto found = std::find_if(first, after, [&](auto& range) { return address < range.end; });
  Dwarf_Die die;
  if (found == after || dwarf_offdie(dwarf, found->die_offset, &die) == nullptr)
    return std::nullopt;
  return die;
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
  const char* file =
      dwarf_filesrc(files, number_or_zero(inlined, DW_AT_call_file), nullptr, nullptr);
  return {.file = text_or_empty(file),
          .line = number_or_zero(inlined, DW_AT_call_line),
          .column = number_or_zero(inlined, DW_AT_call_column)};
}

}  // namespace

struct DebugInfo::Scopes {
  Dwarf_Die unit;
  std::vector<Dwarf_Die> functions;  // outermost first
};

DebugInfo::DebugInfo(const ElfFile& file)
    : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr)) {
  for_each_unit(dwarf_, [&](Dwarf_Die& unit) { add_ranges(unit, units_); });
  std::ranges::stable_sort(units_, {}, &Range::start);
}

DebugInfo::~DebugInfo() {
  dwarf_end(dwarf_);
}

const DebugInfo::Ranges& DebugInfo::functions_of(uint64_t unit_offset) const {
  const auto [known, is_new] = functions_.try_emplace(unit_offset);
  Ranges& ranges = known->second;
  if (Dwarf_Die unit; is_new && dwarf_offdie(dwarf_, unit_offset, &unit) != nullptr) {
    for_each_function(unit, 0, [&](Dwarf_Die& function) { add_ranges(function, ranges); });
    std::ranges::stable_sort(ranges, {}, &Range::start);
  }
  return ranges;
}

std::optional<DebugInfo::Scopes> DebugInfo::scopes_at(uint64_t address) const {
  const auto unit = die_at(dwarf_, units_, address);
  if (!unit) return std::nullopt;
  Scopes scopes{.unit = *unit};
  if (auto function = die_at(dwarf_, functions_of(dwarf_dieoffset(&scopes.unit)), address)) {
    scopes.functions.push_back(*function);
    find_functions(*function, address, 0, scopes.functions);
  }
  return scopes;
}

std::vector<Frame> DebugInfo::frames_at(uint64_t address) const {
  std::optional<Scopes> scopes = scopes_at(address);
  if (!scopes) return {};
  auto& [unit, functions] = *scopes;
  std::vector<Frame> frames{position_of_instruction(unit, address)};
  for (size_t level = functions.size(); level-- > 0;) {
    frames.back().function = text_or_empty(dwarf_diename(&functions[level]));
    if (level > 0) frames.push_back(position_of_call(unit, functions[level]));
  }
  return frames;
}

std::vector<Frame> DebugInfo::definitions_at(uint64_t address) const {
  std::optional<Scopes> scopes = scopes_at(address);
  if (!scopes) return {};
  std::vector<Frame> definitions;
  for (size_t level = scopes->functions.size(); level-- > 0;) {
    Dwarf_Die& function = scopes->functions[level];
    int line = 0;
    dwarf_decl_line(&function, &line);
    definitions.push_back({.function = text_or_empty(dwarf_diename(&function)),
                           .file = text_or_empty(dwarf_decl_file(&function)),
                           .line = static_cast<uint32_t>(line)});
  }
  return definitions;
}

}  // namespace biopsy
