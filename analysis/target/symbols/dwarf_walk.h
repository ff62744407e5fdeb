#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

// libdw's loops, for the layers that link it.
namespace biopsy {

// `dwarf` may be null.
void for_each_unit(Dwarf* dwarf, const auto& visit) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr &&
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr != nullptr) visit(die);  // or else it is of a kind that libdw does not know
  }
}

void for_each_child(Dwarf_Die& parent, const auto& visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

// Calls `visit(start, end)` for each stretch of the scope's code.
void for_each_range(Dwarf_Die& scope, const auto& visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&scope, next, &base, &start, &end)) > 0;) {
    // Code that the linker dropped is left at address 0.
    if (start != 0 && start < end) visit(start, end);
  }
}

inline std::optional<uint64_t> number_of(Dwarf_Die& die, unsigned attribute_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, attribute_name, &attribute), &number) != 0) return {};
  return number;
}

inline uint32_t number_or_zero(Dwarf_Die& die, unsigned attribute_name) {
  return static_cast<uint32_t>(number_of(die, attribute_name).value_or(0));
}

}  // namespace biopsy
