#include "ruby/values/value_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

// What is in the values themselves. Their variables are in variables.cpp.
namespace biopsy::ruby {
namespace {

constexpr int kMostAncestors = 4096;
constexpr int64_t kClass = 8;
constexpr int64_t kBody = 16;  // what follows the flags and the class

// The bits of an object's flags whose meaning depends on its type.
uint64_t user_bits(uint64_t flags, int first, int count) {
  return flags >> (12 + first) & ((1U << count) - 1);
}

}  // namespace

std::optional<Address> find_variable(const std::vector<Variable>& variables,
                                     std::string_view name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found != variables.end() ? std::optional(found->value) : std::nullopt;
}

// Process::Tms is a Struct, so this goes through constants, a class's variables and symbols.
void ValueReader::prove() {
  const auto is_right = [&] {
    const auto version = constant(object_class(), "RUBY_VERSION");
    const auto process = constant(object_class(), "Process");
    const auto times = process ? constant(*process, "Tms") : std::nullopt;
    const auto list = times ? find_variable(variables(*times), "__members__") : std::nullopt;
    return version && list && objects_.type_of(*version) == ValueType::kString &&
           symbol_name(objects_.array_at(*list, 0)) == "utime" &&
           names_.of_class(parent_of(*times)) == "Struct";
  };
  try {
    if (is_right()) return;
  } catch (const UnreadableMemory&) {  // NOLINT(bugprone-empty-catch): that is a "no" too
  }
  throw Error(fmt::format("the values of this Ruby {} are damaged or laid out in an unknown way.",
                          ruby_.version()),
              "Install its debug information, or give --symbols the unstripped libruby.");
}

Address ValueReader::object_class() const {
  return objects_.pointer(ruby_.require("rb_cObject"), 0);
}

Address ValueReader::extension_of(Address klass) const {
  return at_.class_extension_pointer == kAbsent
             ? klass + at_.class_bytes
             : objects_.pointer(klass, at_.class_extension_pointer);
}

Address ValueReader::parent_of(Address klass) const {
  for (int step = 0; step < kMostAncestors; ++step) {
    klass = at_.class_parent != kAbsent
                ? objects_.pointer(klass, at_.class_parent)
                : objects_.pointer(extension_of(klass), at_.class_parent_in_extension);
    const ValueType type = objects_.type_of(klass);
    if (!klass || type == ValueType::kClass) return klass;
    if (type != ValueType::kIncludedModule) break;
  }
  throw UnreadableMemory(klass);
}

Address ValueReader::real_class(Address klass) const {
  for (int step = 0; klass; ++step, klass = parent_of(klass)) {
    if (objects_.type_of(klass) != ValueType::kClass || step == kMostAncestors) {
      throw UnreadableMemory(klass);
    }
    if ((objects_.number(klass, 0) & at_.singleton_flag) == 0) break;
  }
  return klass;
}

bool ValueReader::is_a(Address object, std::string_view class_name) const {
  Address klass = class_of(object);
  for (int step = 0; klass && step < kMostAncestors; ++step, klass = parent_of(klass)) {
    if (names_.of_class(klass) == class_name) return true;
  }
  return false;
}

std::string ValueReader::module_name(Address module) const {
  std::string name = names_.of_class(module);
  if (!name.empty()) return name;
  return fmt::format("#<{}:{:#018x}>",
                     objects_.type_of(module) == ValueType::kModule ? "Module" : "Class",
                     module.value());
}

std::string ValueReader::class_name(Address value) const {
  if (small_integer(value)) return "Integer";
  if (value == nil()) return "NilClass";
  if (value == kTrue) return "TrueClass";
  if (value == kFalse) return "FalseClass";
  if (!is_in_heap(value)) return float_of(value) ? "Float" : "Symbol";
  const bool is_internal = objects_.type_of(value) == ValueType::kImemo;
  const Address klass = is_internal ? Address() : class_of(value);
  return klass ? module_name(klass) : "(internal)";
}

// Most floats are in the word itself, rotated so that two bits of the exponent make a tag.
std::optional<double> ValueReader::float_of(Address value) const {
  constexpr uint64_t kZero = 0x8000000000000002;
  const uint64_t word = value.value();
  if (word == kZero) return 0.0;
  if ((word & 3) == 2) return std::bit_cast<double>(std::rotr((2 - (word >> 63)) | (word - 2), 3));
  if (objects_.type_of(value) != ValueType::kFloat) return std::nullopt;
  return objects_.number<double>(value, kBody);
}

ValueReader::Text ValueReader::string(Address value, uint64_t most_bytes) const {
  const auto [start, length] = objects_.string_extent(value);
  // Before so much is allocated, a length must lead somewhere.
  if (length > 0) objects_.number<uint8_t>(start + (length - 1), 0);
  return {objects_.memory().read_bytes(start, std::min(length, most_bytes)), length,
          static_cast<uint32_t>(user_bits(objects_.number(value, 0), 10, 7))};
}

const std::string& ValueReader::id_name(uint64_t id) {
  std::string& name = id_names_[id];
  if (name.empty()) name = names_.of_id(id);
  return name;
}

std::optional<std::string> ValueReader::symbol_name(Address value) {
  constexpr uint64_t kStaticTag = 0x0c;
  constexpr int64_t kName = 24;
  constexpr uint64_t kLongest = 4096;
  Address name;
  if ((value.value() & 0xff) == kStaticTag) {
    name = names_.string_of_id(value.value() >> 8);
  } else if (objects_.type_of(value) == ValueType::kSymbol) {
    name = objects_.pointer(value, kName);
  } else {
    return std::nullopt;
  }
  if (objects_.type_of(name) != ValueType::kString) throw UnreadableMemory(value);
  Text text = string(name, kLongest);
  if (text.length > kLongest) throw UnreadableMemory(value);
  return std::move(text.bytes);
}

// Up to eight pairs lie in an array. Ruby 3.3 moved that, and the table, into the object.
Entries ValueReader::entries(Address hash, Part part) const {
  constexpr uint64_t kMostPairs = 8;
  const uint64_t flags = objects_.number(hash, 0);
  const bool is_inside = ruby_.is_at_least(3, 3);
  const Address table = is_inside ? hash + 24 : objects_.pointer(hash, kBody);
  if (user_bits(flags, 3, 1) != 0) return read_table(objects_.memory(), table, part);

  Entries all{.count = user_bits(flags, 4, 4)};
  const uint64_t bound = all.count == 0 ? 0 : std::min(user_bits(flags, 8, 4), kMostPairs);
  for (uint64_t index = 0; index < bound; ++index) {
    const auto pair = objects_.number<Entry>(table + index * sizeof(Entry), is_inside ? 8 : 0);
    if (pair.key != unset()) all.some.push_back(pair);
  }
  if (all.some.size() != all.count) throw UnreadableMemory(hash);
  const auto kept = static_cast<ptrdiff_t>(std::min(part.most, all.count));
  if (part.from_end) all.some.erase(all.some.begin(), all.some.end() - kept);
  all.some.resize(kept);
  return all;
}

std::vector<Address> ValueReader::weak_keys(Address map) const {
  constexpr uint64_t kMost = 1024;
  std::vector<Address> keys;
  const Address table = objects_.pointer(objects_.data(map), 0);
  for (const Entry& entry : read_table(objects_.memory(), table, {kMost}).some) {
    // From Ruby 3.3 on the table holds where each key is, so that the collector can clear it.
    const bool is_key = objects_.type_of(entry.key) == ValueType::kObject &&
                        objects_.type_of(objects_.pointer(entry.key, kClass)) == ValueType::kClass;
    keys.push_back(is_key ? entry.key : objects_.pointer(entry.key, 0));
  }
  return keys;
}

std::vector<Address> ValueReader::member_values(Address value) const {
  constexpr uint64_t kMostMembers = 4096;
  const uint64_t inside = user_bits(objects_.number(value, 0), 1, ruby_.is_at_least(3, 3) ? 7 : 2);
  const uint64_t count = inside != 0 ? inside : objects_.number(value, kBody);
  if (count > kMostMembers) throw UnreadableMemory(value);
  std::vector<Address> values(count);
  objects_.memory().read_exactly(inside != 0 ? value + kBody : objects_.pointer(value, kBody + 8),
                                 std::as_writable_bytes(std::span(values)));
  return values;
}

std::vector<Variable> ValueReader::members(Address value) {
  std::optional<Address> list;
  Address klass = class_of(value);
  for (int step = 0; klass && !list && step < kMostAncestors; ++step, klass = parent_of(klass)) {
    list = find_variable(variables(klass), "__members__");
  }
  if (!list) return {};
  const uint64_t count = objects_.array_length(*list);
  const std::vector<Address> values = count == 0 ? std::vector<Address>() : member_values(value);
  if (values.size() != count) throw UnreadableMemory(value);
  std::vector<Variable> found;
  found.reserve(values.size());
  for (const Address member : values) {
    found.push_back({symbol_name(objects_.array_at(*list, found.size())).value_or("?"), member});
  }
  return found;
}

}  // namespace biopsy::ruby
