#include "crystal/heap/classes.h"

#include <algorithm>

#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

Shape shape_of(std::string_view name) {
  if (name == "IO::Memory") return Shape::kMemoryIo;
  if (name == "String::Builder") return Shape::kBuilder;

  // What follows the first name's arguments makes another class of it: "Array(T)::Iterator".
  int depth = 0;
  for (size_t at = 0; at + 1 < name.size(); ++at) {
    if (name[at] == '(') ++depth;
    if (name[at] == ')' && --depth == 0) return Shape::kOther;
  }
  if (name.starts_with("Array(")) return Shape::kArray;
  if (name.starts_with("Deque(")) return Shape::kDeque;
  if (name.starts_with("Hash(")) return Shape::kHash;
  return name.starts_with("Box(") ? Shape::kBox : Shape::kOther;
}

bool has_raw_items(std::string_view name) {
  const std::string_view item = name.substr(name.find('(') + 1);
  return (item.starts_with("Pointer(") || item.starts_with("Slice(")) &&
         item.find('|') == std::string_view::npos;
}

}  // namespace

const TypeFacts::Field* Class::find_field(uint64_t offset) const {
  const auto after = std::upper_bound(
      facts->fields.begin(), facts->fields.end(), offset,
      [](uint64_t at, const TypeFacts::Field& field) { return at < field.offset; });
  if (after == facts->fields.begin()) return nullptr;
  const TypeFacts::Field& field = *std::prev(after);
  return offset - field.offset < field.bytes ? &field : nullptr;
}

Classes::Classes(const Catalog& catalog) : catalog_(catalog) {
  const bool is_complete = catalog.is_complete();
  uint32_t count = 1 << kTypeIdBits;
  while (is_complete && count > StringHeader::kTypeId + 1 && catalog.find(count - 1) == nullptr) {
    --count;
  }
  classes_.resize(count);
  for (uint32_t id = StringHeader::kTypeId + 1; id < count; ++id) {
    Class& each = classes_[id];
    each.facts = catalog.find(id);
    each.may_exist = each.facts != nullptr || !is_complete;
    if (each.facts == nullptr) continue;
    each.has_fields = !each.facts->fields.empty();
    if (each.facts->is_certain) each.instance_bytes = each.facts->instance_bytes;
    const std::string& name = each.facts->name;
    each.shape = shape_of(name.empty() ? each.facts->generic + "()" : name);
    each.has_raw_items =
        (each.shape == Shape::kArray || each.shape == Shape::kDeque) && has_raw_items(name);
  }
}

bool Classes::has_name(uint32_t type_id) const {
  const TypeFacts* facts = (*this)[type_id].facts;
  return type_id == StringHeader::kTypeId || (facts != nullptr && !facts->name.empty());
}

}  // namespace biopsy::crystal
