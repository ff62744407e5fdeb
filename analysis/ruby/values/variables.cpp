#include <algorithm>

#include "ruby/values/value_reader.h"

// The part of ValueReader that finds variables and constants by name.
namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostVariables = 1 << 16;
constexpr uint64_t kIsEmbedded = 1 << 13;  // of a plain object, before Ruby 4.0
constexpr int64_t kBody = 16;
constexpr uint32_t kNoShape = UINT32_MAX;
constexpr uint32_t kShapeIndexMask = (1 << 19) - 1;
constexpr uint8_t kShapeOfVariable = 1;

}  // namespace

std::vector<Variable> ValueReader::named(const std::vector<Entry>& entries) {
  std::vector<Variable> found;
  for (const auto& [id, value] : entries) {
    if (value != unset()) found.push_back({id_name(id.value()), value});
  }
  return found;
}

// An operator's ID is its serial number. Any other has four more bits, which name nothing.
uint64_t ValueReader::id_of(Address serial) const {
  return serial <= Address(at_.last_operator) ? serial.value() : serial.value() << 4;
}

std::vector<Variable> ValueReader::named_by_serial(const std::vector<Entry>& entries) {
  std::vector<Entry> by_id = entries;
  for (Entry& entry : by_id) entry.key = Address(id_of(entry.key));
  return named(by_id);
}

std::vector<Variable> ValueReader::variables(Address object) {
  const ValueType type = objects_.type_of(object);
  const bool has_shapes = at_.shape_bytes != kAbsent;
  const auto values_of = [&](Address owner) {
    const uint64_t flags = objects_.number(owner, 0);
    const bool is_inside = at_.object_heap_flag != kAbsent ? (flags & at_.object_heap_flag) == 0
                                                           : (flags & kIsEmbedded) != 0;
    return is_inside ? owner + kBody : objects_.pointer(owner, kBody);
  };
  if (type == ValueType::kObject ||
      (type == ValueType::kImemo && objects_.is_imemo(object, fields_kind()))) {
    return has_shapes ? variables_by_shape(object, values_of(object)) : variables_by_index(object);
  }
  if (type != ValueType::kClass && type != ValueType::kModule) return {};

  const Address extension = extension_of(object);
  if (const Address fields = objects_.pointer(extension, at_.class_fields)) {
    return variables_by_shape(fields, values_of(fields));
  }
  if (const Address values = objects_.pointer(extension, at_.class_variables)) {
    return variables_by_shape(object, values);
  }
  const Address table = objects_.pointer(extension, at_.class_variable_table);
  return table ? named(read_table(objects_.memory(), table).some) : std::vector<Variable>();
}

// Before Ruby 3.2 the class has a table from each name to its place.
std::vector<ValueReader::Slot> ValueReader::slots_by_class(Address object) {
  const Address klass = class_of(object);
  const Address table =
      klass ? objects_.pointer(extension_of(klass), at_.class_variable_indexes) : Address();
  if (!table) return {};
  std::vector<Slot> slots;
  for (const auto& [id, place] : read_table(objects_.memory(), table, {kMostVariables}).some) {
    slots.push_back({id_name(id.value()), ruby_.is_at_least(3, 0)
                                              ? objects_.number<uint32_t>(place, 0)
                                              : static_cast<uint32_t>(place.value())});
  }
  return slots;
}

std::vector<Variable> ValueReader::variables_by_index(Address object) {
  constexpr uint32_t kMostInside = 3;
  const bool is_inside = (objects_.number(object, 0) & kIsEmbedded) != 0;
  const uint32_t count = is_inside ? kMostInside : objects_.number<uint32_t>(object, kBody);
  const Address values = is_inside ? object + kBody : objects_.pointer(object, kBody + 8);
  std::vector<Variable> found;
  for (const Slot& slot : slots_by_class(object)) {
    if (slot.index >= count) continue;
    const Address value = objects_.pointer(values + uint64_t{slot.index} * 8, 0);
    if (value != unset()) found.push_back({slot.name, value});
  }
  return found;
}

std::vector<std::string> ValueReader::field_names(Address object) {
  std::vector<std::string> names;
  for (const Slot& slot : at_.shape_bytes == kAbsent
                              ? slots_by_class(object)
                              : slots_of(objects_.number(object, 0) >> 32 & kShapeIndexMask)) {
    if (slot.index >= kMostVariables) continue;
    names.resize(std::max<size_t>(names.size(), slot.index + 1));
    names[slot.index] = slot.name;
  }
  return names;
}

// The room follows the count. Ruby 4.0 halved the width of both.
ValueReader::FieldCounts ValueReader::field_counts(uint64_t flags) {
  const Address counts = shape_at(flags >> 32) + at_.shape_next_index;
  return {objects_.number<uint16_t>(counts, 0),
          objects_.number<uint16_t>(counts, ruby_.is_at_least(4, 0) ? 2 : 4)};
}

// Patch releases number it differently, so this is the kind of one that every Ruby has.
int32_t ValueReader::fields_kind() {
  if (!fields_kind_ && at_.class_fields != kAbsent) {
    const Address process = constant(object_class(), "Process").value_or(Address());
    const Address times = constant(process, "Tms").value_or(Address());
    const Address fields = objects_.pointer(extension_of(times), at_.class_fields);
    fields_kind_ = objects_.number<int32_t>(fields, 0) >> 12 & 0xf;
  }
  return fields_kind_.value_or(kAbsent);
}

uint32_t ValueReader::complex_shape() {
  constexpr uint32_t kFixedShapes = 32;
  for (uint32_t id = 0; id < kFixedShapes; ++id) {
    if (objects_.number<uint8_t>(shape_at(id), at_.shape_type) == at_.complex_shape_type) return id;
  }
  return kNoShape;
}

// An object whose class has too many shapes has a table in place of its values.
std::vector<Variable> ValueReader::variables_by_shape(Address owner, Address values) {
  const auto id = static_cast<uint32_t>(objects_.number(owner, 0) >> 32);
  const bool is_complex =
      at_.complex_shape_flag != kAbsent
          ? (id & at_.complex_shape_flag) != 0
          : objects_.number<uint8_t>(shape_at(id), at_.shape_type) == at_.complex_shape_type;
  if (is_complex) {
    const Address table = values == owner + kBody ? objects_.pointer(values, 0) : values;
    try {
      return named(read_table(objects_.memory(), table, {kMostVariables}).some);
    } catch (const UnreadableMemory&) {
      return named_by_serial(read_id_table(objects_.memory(), table));  // as early 3.2 has it
    }
  }
  std::vector<Variable> found;
  for (const Slot& slot : slots_of(id & kShapeIndexMask)) {
    const Address value = objects_.pointer(values + uint64_t{slot.index} * 8, 0);
    if (value != unset()) found.push_back({slot.name, value});
  }
  return found;
}

const std::vector<ValueReader::Slot>& ValueReader::slots_of(uint32_t shape) {
  if (const auto known = slots_.find(shape); known != slots_.end()) return known->second;
  std::vector<Slot> slots;
  for (uint32_t id = shape; id != kNoShape;) {
    const Address record = shape_at(id);
    if (objects_.number<uint8_t>(record, at_.shape_type) == kShapeOfVariable) {
      const auto next = objects_.number<uint16_t>(record, at_.shape_next_index);
      if (next == 0) throw UnreadableMemory(record);
      slots.push_back({id_name(objects_.number(record, at_.shape_name)), next - 1U});
    }
    const auto parent = objects_.number<uint32_t>(record, at_.shape_parent);
    if (parent >= id && parent != kNoShape) throw UnreadableMemory(record);
    id = parent;
  }
  std::ranges::reverse(slots);
  return slots_[shape] = std::move(slots);
}

Address ValueReader::shape_at(uint32_t id) {
  if (!shapes_) shapes_ = find_shapes();
  if (!*shapes_) throw UnreadableMemory({});
  return *shapes_ + uint64_t{id & kShapeIndexMask} * at_.shape_bytes;
}

// From Ruby 3.3 on a struct starts with the list and with its first shape, which are one address.
// It is one of the library's variables, or one of those points at it.
Address ValueReader::find_shapes() const {
  if (at_.vm_shapes != kAbsent) return objects_.pointer(roots_.vm, at_.vm_shapes);
  const Memory& memory = objects_.memory();
  const auto list_at = [&](Address tree) {
    const auto pair = memory.try_read<Entry>(tree).value_or(Entry());
    const bool is_list = pair.key == pair.value && may_be_pointer(pair.key.value()) &&
                         memory.try_read<uint32_t>(pair.key + at_.shape_parent) == kNoShape &&
                         memory.try_read<uint64_t>(pair.key + at_.shape_name) == 0;
    return is_list ? pair.key : Address();
  };
  if (const auto tree = ruby_.find("rb_shape_tree")) return list_at(*tree);
  const std::vector<uint64_t> words = variables_of(memory, *roots_.library);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (const Address list = may_be_pointer(*word) ? list_at(Address(*word)) : Address()) {
      return list;
    }
  }
  return {};
}

// Each entry leads to a record of flags, a line and the value.
std::vector<Entry> ValueReader::constant_table(Address module) const {
  const ValueType type = objects_.type_of(module);
  if (type != ValueType::kClass && type != ValueType::kModule) return {};
  const Address table = objects_.pointer(extension_of(module), at_.class_constants);
  return table ? read_id_table(objects_.memory(), table) : std::vector<Entry>();
}

std::vector<Variable> ValueReader::constants(Address module) {
  std::vector<Entry> entries = constant_table(module);
  for (Entry& entry : entries) entry.value = objects_.pointer(entry.value, 8);
  return named_by_serial(entries);
}

std::optional<Address> ValueReader::constant(Address module, std::string_view name) {
  for (const Entry& entry : constant_table(module)) {
    if (id_name(id_of(entry.key)) != name) continue;
    const Address value = objects_.pointer(entry.value, 8);
    return value != unset() ? std::optional(value) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<Variable> ValueReader::fiber_locals(Address fiber) {
  const Address table = objects_.pointer(fiber + at_.fiber_context, at_.context_locals);
  if (!table) return {};
  return ruby_.is_at_least(3, 0) ? named_by_serial(read_id_table(objects_.memory(), table))
                                 : named(read_table(objects_.memory(), table).some);
}

// The table is the one among the library's variables that has $stdout.
std::vector<Variable> ValueReader::globals() {
  const auto value_getter = ruby_.find("rb_gvar_val_getter");
  const auto variable_getter = ruby_.find("rb_gvar_var_getter");
  for (const uint64_t word : variables_of(objects_.memory(), *roots_.library)) {
    constexpr uint32_t kFewestSlots = 64;
    const auto slots =
        may_be_pointer(word) ? objects_.memory().try_read<uint32_t>(Address(word)) : std::nullopt;
    if (slots.value_or(0) < kFewestSlots) continue;
    std::vector<Variable> all;
    try {
      all = named_by_serial(read_id_table(objects_.memory(), Address(word)));
    } catch (const UnreadableMemory&) {
      continue;
    }
    if (!find_variable(all, "$stdout")) continue;
    std::vector<Variable> found;
    for (const auto& [name, entry] : all) {
      const Address variable = objects_.pointer(entry, 0);
      const Address data = objects_.pointer(variable, 8);
      const Address getter = objects_.pointer(variable, 16);
      if (getter == value_getter) found.push_back({name, data});
      if (getter == variable_getter && data) found.push_back({name, objects_.pointer(data, 0)});
    }
    return found;
  }
  return {};
}

}  // namespace biopsy::ruby
