#include <fmt/core.h>

#include <memory>
#include <optional>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "ruby/vm/layout.h"
#include "target/symbols/dwarf_walk.h"

namespace biopsy::ruby {
namespace {

// Nothing for a bit field that does not start a byte.
std::optional<uint64_t> offset_of(Dwarf_Die& member) {
  uint64_t bits = number_of(member, DW_AT_data_member_location).value_or(0) * 8 +
                  number_of(member, DW_AT_data_bit_offset).value_or(0);
  // Before DWARF 5, bits are counted from the most significant one.
  if (const auto from_top = number_of(member, DW_AT_bit_offset)) {
    bits += number_of(member, DW_AT_byte_size).value_or(0) * 8 - *from_top -
            number_of(member, DW_AT_bit_size).value_or(0);
  }
  if (bits % 8 != 0) return std::nullopt;
  return bits / 8;
}

// The structs and enumerators of a file, by name.
class Types {
 public:
  explicit Types(const ElfFile& file)
      : dwarf_(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end) {
    for_each_unit(dwarf_.get(), [&](Dwarf_Die& unit) {
      for_each_child(unit, [&](Dwarf_Die& die) { add(die); });
    });
  }

  std::optional<uint64_t> evaluate(std::string_view spelling) const {
    if (spelling.starts_with('=')) {
      auto enumerator = find(spelling.substr(1));
      return enumerator ? number_of(*enumerator, DW_AT_const_value) : std::nullopt;
    }
    const bool wants_size = spelling.starts_with("sizeof ");
    const auto path = split(spelling.substr(spelling.find(' ') + 1), '.');
    std::optional<Dwarf_Die> type = find(path.front());
    uint64_t offset = 0;
    for (size_t step = 1; type && step < path.size(); ++step) {
      type = enter(*type, path[step], offset);
    }
    if (!type) return std::nullopt;
    return wants_size ? number_of(*type, DW_AT_byte_size) : offset;
  }

 private:
  void add(Dwarf_Die& die) {
    const auto remember = [&](Dwarf_Die& named) {
      if (const char* name = dwarf_diename(&named)) named_.try_emplace(name, named);
    };
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_enumeration_type) for_each_child(die, remember);
    if (tag == DW_TAG_structure_type && dwarf_hasattr(&die, DW_AT_byte_size) != 0) remember(die);
  }

  std::optional<Dwarf_Die> find(std::string_view name) const {
    const auto found = named_.find(name);
    if (found == named_.end()) return std::nullopt;
    return found->second;
  }

  // The type of a member, whose offset is added to `offset`.
  static std::optional<Dwarf_Die> enter(Dwarf_Die& type, std::string_view name, uint64_t& offset) {
    std::optional<Dwarf_Die> inner;
    for_each_child(type, [&](Dwarf_Die& member) {
      const char* own_name = dwarf_diename(&member);
      if (dwarf_tag(&member) != DW_TAG_member || own_name == nullptr || own_name != name) return;
      const auto own_offset = offset_of(member);
      Dwarf_Attribute attribute;
      Dwarf_Die die;
      if (own_offset &&
          dwarf_formref_die(dwarf_attr(&member, DW_AT_type, &attribute), &die) != nullptr &&
          dwarf_peel_type(&die, &die) == 0) {
        offset += *own_offset;
        inner = die;
      }
    });
    return inner;
  }

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::unordered_map<std::string_view, Dwarf_Die> named_;
};

}  // namespace

Layout layout_from_dwarf(const ElfFile& file) {
  const Types types(file);
  Layout layout;
  for (const LayoutField& field : layout_fields()) {
    for (const std::string_view spelling : split(field.spellings, '|')) {
      const auto value = types.evaluate(spelling);
      if (!value || *value > INT32_MAX) continue;
      layout.*field.member = static_cast<int32_t>(*value);
      break;
    }
    if (field.required && layout.*field.member == kAbsent) {
      throw Error(fmt::format("its debug information lacks {}", split(field.spellings, '|')[0]));
    }
  }
  return layout;
}

}  // namespace biopsy::ruby
