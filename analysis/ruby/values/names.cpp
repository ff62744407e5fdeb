#include "ruby/values/names.h"

#include <algorithm>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostClassVariables = 4096;

}  // namespace

Address Names::string_of_id(uint64_t id) const {
  constexpr uint64_t kIdsInChunk = 512;
  const uint64_t serial = id > static_cast<uint64_t>(at_.last_operator) ? id >> 4 : id;
  const Address chunk = objects_.array_at(symbols_, serial / kIdsInChunk);
  const uint64_t pair = serial % kIdsInChunk;
  if (objects_.type_of(chunk) != ValueType::kData) {
    return objects_.array_at(chunk, pair * 2);
  }
  // A C array: a length and a capacity, then pairs of a Symbol and its name.
  return objects_.pointer(objects_.data(chunk) + 16 + pair * 16, 8);
}

std::string Names::of_id(uint64_t id) const try {
  return objects_.string(string_of_id(id));
} catch (const Error&) {
  return {};
}

Address Names::class_member(Address klass, int32_t member, std::string_view variable) const {
  const Address extension = at_.class_extension_pointer == kAbsent
                                ? klass + at_.class_bytes
                                : objects_.pointer(klass, at_.class_extension_pointer);
  if (member != kAbsent) return objects_.pointer(extension, member);

  if (const Address table = objects_.pointer(extension, at_.class_variable_table)) {
    const uint64_t bound = std::min(objects_.number(table, at_.table_bound), kMostClassVariables);
    const Address entries = objects_.pointer(table, at_.table_entries);
    for (uint64_t index = 0; index < bound; ++index) {
      const Address entry = entries + index * 24;             // a hash, a key and a value
      if (objects_.number(entry, 0) == UINT64_MAX) continue;  // deleted
      if (of_id(objects_.number(entry, 8)) == variable) return objects_.pointer(entry, 16);
    }
  }
  if (const Address shapes = objects_.pointer(vm_, at_.vm_shapes)) {
    uint64_t id = objects_.number(klass, 0) >> 32;
    for (uint64_t step = 0; step < kMostClassVariables && id != UINT32_MAX; ++step) {
      const Address shape = shapes + id * at_.shape_bytes;
      if (of_id(objects_.number(shape, at_.shape_name)) == variable) {
        const uint64_t index = objects_.number<uint32_t>(shape, at_.shape_next_index) - 1;
        return objects_.pointer(objects_.pointer(extension, at_.class_variables) + index * 8, 0);
      }
      id = objects_.number<uint32_t>(shape, at_.shape_parent);
    }
  }
  return {};
}

std::string Names::of_class(Address klass) const {
  std::string name = path_of_class(klass);
  return name.starts_with('#') ? "" : name;
}

std::string Names::path_of_class(Address klass) const try {
  const ValueType type = objects_.type_of(klass);
  if (type != ValueType::kClass && type != ValueType::kModule) return {};
  const Address path = class_member(klass, at_.class_path, "__classpath__");
  return objects_.string(path ? path : class_member(klass, at_.class_path, "__tmp_classpath__"));
} catch (const Error&) {
  return {};
}

std::string Names::of_method(Address method) const try {
  const Address definition = objects_.pointer(method, at_.method_definition);
  return of_id(objects_.number(definition, at_.definition_name));
} catch (const Error&) {
  return {};
}

std::string Names::owner_of_method(Address method) const try {
  return prefix_of_owner(objects_.pointer(method, at_.method_class));
} catch (const Error&) {
  return {};
}

std::string Names::prefix_of_owner(Address owner) const try {
  if (objects_.type_of(owner) == ValueType::kIncludedModule) owner = objects_.pointer(owner, 8);
  const bool is_singleton = objects_.type_of(owner) == ValueType::kClass &&
                            (objects_.number(owner, 0) & at_.singleton_flag) != 0;
  if (is_singleton) owner = class_member(owner, at_.class_attached, "__attached__");
  const std::string name = of_class(owner);
  return name.empty() ? name : name + (is_singleton ? '.' : '#');
} catch (const Error&) {
  return {};
}

}  // namespace biopsy::ruby
