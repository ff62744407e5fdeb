#include "crystal/values/printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "crystal/values/object.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

template <typename T>
std::string number_at(const Memory& memory, Address address) {
  const auto number = memory.read<T>(address);
  std::string text = fmt::format("{}", number);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
    if (text.find('.') == text.npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  }
  return text;
}

std::string flag_at(const Memory& memory, Address address) {
  return (memory.read<uint8_t>(address) & 1) != 0 ? "true" : "false";
}

std::string character_at(const Memory& memory, Address address) {
  std::string text;
  append_utf8(text, memory.read<uint32_t>(address));
  return "'" + printable(text) + "'";
}

struct Primitive {
  std::string_view name;
  uint32_t bytes;
  std::string (*print)(const Memory&, Address);
};

constexpr Primitive kPrimitives[] = {{"Int8", 1, number_at<int8_t>},
                                     {"UInt8", 1, number_at<uint8_t>},
                                     {"Int16", 2, number_at<int16_t>},
                                     {"UInt16", 2, number_at<uint16_t>},
                                     {"Int32", 4, number_at<int32_t>},
                                     {"UInt32", 4, number_at<uint32_t>},
                                     {"Int64", 8, number_at<int64_t>},
                                     {"UInt64", 8, number_at<uint64_t>},
                                     {"Float32", 4, number_at<float>},
                                     {"Float64", 8, number_at<double>},
                                     {"Bool", 1, flag_at},
                                     {"Char", 4, character_at}};

const Primitive* find_primitive(std::string_view name) {
  const auto* found = std::ranges::find(kPrimitives, name, &Primitive::name);
  return found != std::end(kPrimitives) ? found : nullptr;
}

// "K" and "V" of "Hash(K, V)". None for a type that is not that generic's.
std::vector<std::string> arguments_of(std::string_view type, std::string_view generic) {
  if (!type.starts_with(std::string(generic) + "(") || !type.ends_with(')')) return {};
  std::vector<std::string> arguments(1);
  int depth = 0;
  for (const char letter : type.substr(generic.size() + 1, type.size() - generic.size() - 2)) {
    depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
    if (letter == ',' && depth == 0) {
      arguments.emplace_back();
    } else if (letter != ' ' || !arguments.back().empty()) {
      arguments.back() += letter;
    }
  }
  return arguments;
}

uint32_t aligned(uint32_t offset, uint32_t bytes) {
  return (offset + bytes - 1) / bytes * bytes;
}

struct ArrayHeader {
  int32_t type_id, size, capacity, shifted;
  Address buffer;
};

struct HashHeader {
  int32_t type_id, first;
  Address entries, indices;
  int32_t size, deleted;
};

}  // namespace

// A class, or one that may be nil, is a pointer. The size of a struct or another union is unknown.
std::optional<uint32_t> Printer::bytes_of(const std::string& type) const {
  if (const Primitive* primitive = find_primitive(type)) return primitive->bytes;
  std::string_view name = type;
  if (name.starts_with('(') && name.ends_with(')')) name = name.substr(1, name.size() - 2);
  if (name.ends_with(" | Nil")) name.remove_suffix(6);
  return name == "String" || catalog_.has_class(name) ? std::optional(kWord) : std::nullopt;
}

Slot Printer::slot_at(Address address, const std::string& type) const {
  return {address, find_primitive(type) != nullptr ? type : ""};
}

std::string Printer::type_of(Address object) const {
  const Object header(memory_, object, kWord);
  if (header.type_id() == StringHeader::kTypeId) return "String";
  if (!header.has_type() ||
      (catalog_.is_complete() && catalog_.find(header.type_id()) == nullptr)) {
    throw UnreadableMemory(object);
  }
  return catalog_.label(header.type_id());
}

Members Printer::members_of(Address object, uint64_t most, bool from_end) const {
  constexpr uint64_t kMostSlots = 1 << 18;
  const std::string type = type_of(object);
  Members found;
  const std::vector<std::string> item = arguments_of(type, "Array");
  const std::vector<std::string> pair = arguments_of(type, "Hash");
  if (const auto bytes = item.size() == 1 ? bytes_of(item[0]) : std::nullopt) {
    const auto array = memory_.read<ArrayHeader>(object);
    if (array.size < 0 || array.size > array.capacity) throw UnreadableMemory(object);
    found = {.kind = Members::Kind::kItems, .count = static_cast<uint64_t>(array.size)};
    const uint64_t shown = std::min(most, found.count);
    for (uint64_t at = from_end ? found.count - shown : 0; found.some.size() < shown; ++at) {
      found.some.push_back(
          {fmt::format("[{}]", at), {}, slot_at(array.buffer + at * *bytes, item[0])});
    }
    return found;
  }
  const auto key_bytes = pair.size() == 2 ? bytes_of(pair[0]) : std::nullopt;
  if (const auto value_bytes = key_bytes ? bytes_of(pair[1]) : std::nullopt) {
    // An entry is a hash, which is 0 once it is deleted, then a key and a value.
    const uint32_t key = aligned(4, *key_bytes);
    const uint32_t value = aligned(key + *key_bytes, *value_bytes);
    const uint32_t stride = aligned(value + *value_bytes, std::max({4U, *key_bytes, *value_bytes}));
    const auto hash = memory_.read<HashHeader>(object);
    const int64_t end = int64_t{hash.size} + hash.deleted;
    if (hash.size < 0 || hash.deleted < 0 || hash.first < 0 || hash.first > end)
      throw UnreadableMemory(object);
    found = {.kind = Members::Kind::kEntries, .count = static_cast<uint64_t>(hash.size)};
    const uint64_t slots = std::min<uint64_t>(end - hash.first, kMostSlots);
    for (uint64_t step = 0; step < slots && found.some.size() < most; ++step) {
      const Address entry = hash.entries + (from_end ? end - 1 - step : hash.first + step) * stride;
      if (memory_.read<uint32_t>(entry) == 0) continue;
      found.some.push_back({"", slot_at(entry + key, pair[0]), slot_at(entry + value, pair[1])});
    }
    if (from_end) std::ranges::reverse(found.some);
    return found;
  }
  const TypeFacts* facts = catalog_.find(Object(memory_, object, kWord).type_id());
  if (facts == nullptr || facts->fields.empty()) return found;
  found = {.kind = Members::Kind::kFields, .count = facts->fields.size()};
  for (const TypeFacts::Field& field : facts->fields) {
    const bool is_reference = field.kind == TypeFacts::Field::Kind::kReference;
    if (found.some.size() == most) break;
    found.some.push_back({field.name,
                          {},
                          {object + field.offset, is_reference         ? ""
                                                  : field.type.empty() ? "?"
                                                                       : field.type}});
  }
  return found;
}

Address Printer::object_in(const Slot& slot) const {
  return slot.type.empty() ? word_at(memory_, slot.address) : Address();
}

std::string Printer::print(const Slot& slot, const ValueLimits& limits) {
  limits_ = limits;
  add(slot);
  return std::exchange(text_, {});
}

std::string Printer::print_object(Address object, const ValueLimits& limits) {
  limits_ = limits;
  add_object(object);
  return std::exchange(text_, {});
}

void Printer::add(const Slot& slot) try {
  if (slot.type.empty()) return add_object(memory_.read<Address>(slot.address));
  const Primitive* primitive = find_primitive(slot.type);
  text_ += primitive != nullptr ? primitive->print(memory_, slot.address) : "#<" + slot.type + ">";
} catch (const UnreadableMemory&) {
  text_ += fmt::format("#<unreadable {}>", to_string(slot.address));
}

void Printer::add_string(Address object) {
  const auto header = memory_.read<StringHeader>(object);
  if (!header.is_valid() || memory_.read<char>(object + sizeof header + header.bytes) != 0) {
    throw UnreadableMemory(object);
  }
  const std::string text = read_string(memory_, object, limits_.string_bytes).value_or("");
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"' || text[at] == '\\' || text.compare(at, 2, "#{") == 0) escaped += '\\';
    escaped += text[at];
  }
  text_ += '"' + printable(escaped) + (std::cmp_less(text.size(), header.bytes) ? "…\"" : "\"");
}

void Printer::add_object(Address object) {
  const size_t before = text_.size();
  const size_t depth = open_.size();
  try {
    if (!object) {
      text_ += "nil";
      return;
    }
    const std::string type = type_of(object);
    if (type == "String") return add_string(object);
    const Members members = members_of(object, limits_.items, false);
    if (members.kind == Members::Kind::kItems || members.kind == Members::Kind::kEntries) {
      text_ += members.kind == Members::Kind::kItems ? '[' : '{';
      add_members(object, members);
      text_ += members.kind == Members::Kind::kItems ? ']' : '}';
      return;
    }
    text_ += fmt::format("#<{}:{}{}", type, to_string(object), members.count > 0 ? " " : "");
    add_members(object, members);
    text_ += '>';
  } catch (const UnreadableMemory&) {
    open_.resize(depth);
    text_.resize(before);
    text_ += fmt::format("#<unreadable {}>", to_string(object));
  }
}

void Printer::add_members(Address object, const Members& members) {
  if (members.count > 0 && std::ranges::count(open_, object) > 0) {
    text_ += "...";
    return;
  }
  open_.push_back(object);
  uint64_t shown = 0;
  for (const Member& member : members.some) {
    if (open_.size() > limits_.depth || text_.size() >= limits_.bytes) break;
    if (shown++ > 0) text_ += ", ";
    if (member.key) add(*member.key);
    if (member.key) text_ += " => ";
    if (members.kind == Members::Kind::kFields) text_ += member.name + "=";
    add(member.value);
  }
  if (shown < members.count)
    text_ += shown > 0 ? fmt::format(", … {} more", members.count - shown) : "…";
  open_.pop_back();
}

}  // namespace biopsy::crystal
