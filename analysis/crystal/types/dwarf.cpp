#include "crystal/types/dwarf.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "target/symbols/dwarf_walk.h"

namespace biopsy::crystal {
namespace {

using Field = TypeFacts::Field;

constexpr int kDeepest = 200;

void for_each_unit_of(const ElfFile& file, const auto& visit) {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end);
  for_each_unit(dwarf.get(), visit);
}

std::string_view name_of(Dwarf_Die& die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - base_name(path).size());
}

class CallerSearch {
 public:
  CallerSearch(Dwarf_Die& unit, std::unordered_map<uint64_t, Caller>& found)
      : unit_(unit), found_(found) {}

  // Descends only into scopes that hold some of `calls`.
  void search(Dwarf_Die& scope, Dwarf_Die& function, const std::vector<uint64_t>& calls,
              int depth) {
    if (calls.empty() || depth > kDeepest) return;
    for_each_child(scope, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
      if (!is_function && tag != DW_TAG_lexical_block) return;
      const std::vector<uint64_t> inside = calls_in(child, calls);
      if (inside.empty()) return;
      if (tag == DW_TAG_inlined_subroutine && name_of(child).starts_with("__crystal_malloc")) {
        note(child, function, inside);
      } else {
        search(child, is_function ? child : function, inside, depth + 1);
      }
    });
  }

 private:
  static std::vector<uint64_t> calls_in(Dwarf_Die& scope, const std::vector<uint64_t>& calls) {
    std::vector<uint64_t> inside;
    for_each_range(scope, [&](uint64_t start, uint64_t end) {
      if (inside.size() >= calls.size()) return;
      inside.insert(inside.end(), std::ranges::lower_bound(calls, start),
                    std::ranges::lower_bound(calls, end));
    });
    std::ranges::sort(inside);
    return inside;
  }

  void note(Dwarf_Die& allocator, Dwarf_Die& function, const std::vector<uint64_t>& calls) {
    // Code that was merged from several places has line 0.
    const uint32_t line = number_or_zero(allocator, DW_AT_call_line);
    Dwarf_Files* files = nullptr;
    if (line == 0 || dwarf_getsrcfiles(&unit_, &files, nullptr) != 0) return;
    const char* file =
        dwarf_filesrc(files, number_or_zero(allocator, DW_AT_call_file), nullptr, nullptr);
    const char* core_file = dwarf_decl_file(&allocator);
    if (file == nullptr || core_file == nullptr) return;
    const char* called_in =
        dwarf_filesrc(files, number_or_zero(function, DW_AT_call_file), nullptr, nullptr);
    SourcePlace called_at;
    if (called_in != nullptr && !std::string_view(called_in).starts_with(folder_of(core_file))) {
      called_at = {called_in, number_or_zero(function, DW_AT_call_line),
                   number_or_zero(function, DW_AT_call_column)};
    }
    for (const uint64_t call : calls) {
      found_[call] = {std::string(name_of(function)),
                      file,
                      line,
                      dwarf_tag(&function) == DW_TAG_inlined_subroutine,
                      folder_of(file) == folder_of(core_file),
                      called_at};
    }
  }

  Dwarf_Die& unit_;
  std::unordered_map<uint64_t, Caller>& found_;
};

bool type_of(Dwarf_Die& die, Dwarf_Die& type) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr(&die, DW_AT_type, &attribute), &type) != nullptr;
}

Field::Kind kind_of(Dwarf_Die& type, uint32_t bytes) {
  const int tag = dwarf_tag(&type);
  if (tag == DW_TAG_pointer_type) {
    const std::string_view name = name_of(type);
    if (name.empty()) return Field::Kind::kMixed;
    Dwarf_Die target;
    const bool is_object =
        !name.starts_with("Pointer(") && type_of(type, target) &&
        (dwarf_tag(&target) == DW_TAG_structure_type || dwarf_tag(&target) == DW_TAG_union_type);
    return is_object ? Field::Kind::kReference : Field::Kind::kPointer;
  }
  if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) return Field::Kind::kMixed;
  // Pointer#address and #object_id are kept in those.
  const bool may_be_address = bytes == sizeof(uint64_t) && name_of(type) == "UInt64";
  return may_be_address ? Field::Kind::kMixed : Field::Kind::kValue;
}

// Appends the members of `record`, and those of the structs in it.
void flatten(Dwarf_Die& record, const Field& outer, int depth, std::vector<Field>& fields) {
  constexpr size_t kMostFields = 4096;
  constexpr int kDeepestStruct = 8;
  for_each_child(record, [&](Dwarf_Die& member) {
    Dwarf_Die type;
    if (dwarf_tag(&member) != DW_TAG_member || !type_of(member, type)) return;
    if (fields.size() >= kMostFields) return;
    const std::string name(name_of(member));
    Dwarf_Word bytes = sizeof(uint64_t);
    if (dwarf_tag(&type) != DW_TAG_pointer_type && dwarf_aggregate_size(&type, &bytes) != 0) return;
    const std::string step = name.starts_with('[') ? name : (depth > 0 ? ".@" : "@") + name;
    Field field{outer.offset + number_or_zero(member, DW_AT_data_member_location),
                static_cast<uint32_t>(bytes), kind_of(type, bytes), outer.name + step,
                std::string(name_of(type))};
    const size_t before = fields.size();
    const bool is_union = name_of(type).starts_with('(');
    if (dwarf_tag(&type) == DW_TAG_structure_type && !is_union && depth < kDeepestStruct) {
      flatten(type, field, depth + 1, fields);
    }
    if (fields.size() == before && bytes != 0) fields.push_back(std::move(field));
  });
}

}  // namespace

std::unordered_map<uint64_t, Caller> find_callers(const ElfFile& file,
                                                  const std::vector<uint64_t>& calls) {
  std::unordered_map<uint64_t, Caller> found;
  if (calls.empty()) return found;
  for_each_unit_of(
      file, [&](Dwarf_Die& unit) { CallerSearch(unit, found).search(unit, unit, calls, 0); });
  return found;
}

void add_fields(const ElfFile& file, std::unordered_map<uint32_t, TypeFacts>& types) {
  // Private classes may share a name, and then it cannot be told whose fields these are.
  std::unordered_map<std::string_view, TypeFacts*> named;
  for (auto& [_, type] : types) {
    if (!type.name.empty() && !named.emplace(type.name, &type).second) named[type.name] = nullptr;
  }
  for_each_unit_of(file, [&](Dwarf_Die& unit) {
    for_each_child(unit, [&](Dwarf_Die& record) {
      if (dwarf_tag(&record) != DW_TAG_structure_type) return;
      const auto found = named.find(name_of(record));
      TypeFacts* type = found != named.end() ? found->second : nullptr;
      if (type == nullptr || !type->fields.empty()) return;
      if (type->instance_bytes != number_or_zero(record, DW_AT_byte_size)) return;
      flatten(record, {}, 0, type->fields);
      std::erase_if(type->fields, [&](const Field& field) {
        return uint64_t{field.offset} + field.bytes > type->instance_bytes;
      });
      std::ranges::stable_sort(type->fields, {}, &Field::offset);
    });
  });
}

}  // namespace biopsy::crystal
