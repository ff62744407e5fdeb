#include "ruby/heap/inspector.h"

#include <iterator>
#include <span>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostEntries = 1 << 23;
constexpr uint64_t kMostItems = 1 << 16;
constexpr size_t kLongestName = 512;
constexpr uint64_t kClassOffset = 8;          // in RBasic
constexpr uint64_t kConstantValueOffset = 8;  // in rb_const_entry_t
constexpr uint64_t kImemoKindMask = 0xf000;   // zero for an environment
constexpr uint64_t kZombie = 0x1d;
constexpr uint64_t kMoved = 0x1e;

// st_table, which is public.
struct TableHeader {
  uint64_t sizes, type, count, bins, first, bound;
  Address entries;
};

struct TableEntry {
  uint64_t hash, key, value;
};

}  // namespace

Inspector::Inspector(Vm& vm)
    : vm_(vm), collect_variable_(collector(2, 0, 1)), collect_reference_(collector(1, 0, 0)) {
  vm_.call("rb_remove_event_hook", {0});  // all of them
  vm_.call("rb_gc_disable");              // also sweeps, so no object refers to a freed one
  vm_.copy().write_word(Address(vm_.call("rb_ruby_verbose_ptr")), vm_.nil());
  find_pages();
}

uint64_t Inspector::collector(int table, int key, int value) {
  return vm_.copy()
      .bind(vm_.ruby().require("rb_st_insert"),
            {Operand::callers(table), Operand::callers(key), Operand::callers(value)})
      .value();
}

// Nothing is ever deleted from our tables, so their entries have no gaps.
std::vector<Inspector::Variable> Inspector::entries_of(uint64_t table) const {
  const auto header = vm_.copy().read<TableHeader>(Address(table));
  if (header.count > kMostEntries || header.first != 0 || header.bound != header.count) {
    throw Error("this build of Ruby lays out its tables in an unknown way.");
  }
  std::vector<TableEntry> entries(header.count);
  vm_.copy().read_exactly(header.entries, std::as_writable_bytes(std::span(entries)));
  std::vector<Variable> pairs;
  pairs.reserve(entries.size());
  for (const TableEntry& entry : entries) pairs.push_back({entry.key, entry.value});
  return pairs;
}

bool Inspector::has_key(uint64_t table, uint64_t key) {
  return static_cast<int>(vm_.call("rb_st_lookup", {table, key, 0})) != 0;
}

// The callback gets (first slot, end, size of a slot, data).
void Inspector::find_pages() {
  const auto list = [&](int argument) {
    const uint64_t table = new_table();
    vm_.protect("rb_objspace_each_objects", {collector(3, 0, argument), table});
    return entries_of(table);
  };
  for (const auto& [start, end] : list(1)) pages_[start].end = end;
  for (const auto& [start, slot_bytes] : list(2)) pages_[start].slot_bytes = slot_bytes;
}

ValueType Inspector::type_at(Value address) const {
  const auto after = pages_.upper_bound(address);
  if (after == pages_.begin()) return ValueType::kNone;
  const auto& [start, page] = *std::prev(after);
  if (address >= page.end || page.slot_bytes == 0 || (address - start) % page.slot_bytes != 0) {
    return ValueType::kNone;
  }
  const uint64_t type = vm_.copy().read<uint64_t>(Address(address)) & kValueTypeMask;
  return type == kZombie || type == kMoved ? ValueType::kNone : static_cast<ValueType>(type);
}

bool Inspector::is_module(Value address) const {
  const ValueType type = type_at(address);
  return type == ValueType::kClass || type == ValueType::kModule;
}

bool Inspector::is_environment(Value address) const {
  return type_at(address) == ValueType::kImemo &&
         (vm_.copy().read<uint64_t>(Address(address)) & kImemoKindMask) == 0;
}

bool Inspector::refers(Value holder, Value held) {
  uint64_t& table = references_[holder];
  if (table == 0) {
    table = new_table();
    vm_.call("rb_objspace_reachable_objects_from", {holder, collect_reference_, table});
  }
  return has_key(table, held);
}

bool Inspector::is_root(Value object) {
  if (roots_ == 0) {
    roots_ = new_table();
    vm_.call("rb_objspace_reachable_objects_from_root", {collector(2, 1, 1), roots_});
  }
  return has_key(roots_, object);
}

// Two calls, since a large program has many thousands of modules. A constant that waits for its
// autoload holds a value that is no object.
Inspector::Members Inspector::members_of(Value module) {
  const uint64_t table = vm_.call("rb_mod_const_at", {module, 0});
  Members members{.constants = entries_of(table), .variables = {}};
  for (Variable& constant : members.constants) {
    constant.value = vm_.copy().read<Value>(Address(constant.value) + kConstantValueOffset);
  }
  vm_.call("rb_ivar_foreach", {module, collect_variable_, table});
  const std::vector<Variable> all = entries_of(table);
  for (size_t i = members.constants.size(); i < all.size(); ++i) {
    members.variables.push_back(all[i]);
  }
  return members;
}

std::vector<Inspector::Variable> Inspector::variables_of(Value object) {
  const uint64_t table = new_table();
  vm_.call("rb_ivar_foreach", {object, collect_variable_, table});
  return entries_of(table);
}

std::optional<Inspector::Value> Inspector::ask(Value receiver, std::string_view method,
                                               const std::vector<Value>& arguments) {
  const uint64_t is_original =
      vm_.call("rb_method_basic_definition_p", {class_of(receiver), vm_.id(method)});
  if (static_cast<int>(is_original) == 0) return std::nullopt;
  return vm_.send(receiver, method, arguments);
}

std::vector<Inspector::Value> Inspector::items(std::optional<Value> array) {
  std::vector<Value> values;
  if (!array || *array == vm_.nil()) return values;
  // It may lie in a page that is newer than our list.
  const uint64_t flags = vm_.copy().try_read<uint64_t>(Address(*array)).value_or(0);
  if (static_cast<ValueType>(flags & kValueTypeMask) != ValueType::kArray) return values;
  while (values.size() < kMostItems) {
    const Value item = vm_.call("rb_ary_entry", {*array, values.size()});
    if (item == vm_.nil()) break;
    values.push_back(item);
  }
  return values;
}

Inspector::Value Inspector::exported(std::string_view name) const {
  return vm_.copy().read<Value>(vm_.ruby().require(name));
}

Inspector::Value Inspector::class_of(Value object) const {
  return vm_.copy().read<Value>(Address(object) + kClassOffset);
}

std::string Inspector::id_name(uint64_t id) {
  const Address text(vm_.call("rb_id2name", {id}));
  return text ? vm_.copy().read_c_string(text, kLongestName) : "";
}

std::string Inspector::symbol_name(Value symbol) {
  return id_name(vm_.call("rb_sym2id", {symbol}));
}

// A module inside an anonymous one is called "#<Module:0x…>::Name", which no source spells.
std::string Inspector::module_name(Value module) {
  const Value name = vm_.call("rb_mod_name", {module});
  const std::string text = name == vm_.nil() ? "" : vm_.text_of(name);
  return text.starts_with('#') ? "" : text;
}

}  // namespace biopsy::ruby
