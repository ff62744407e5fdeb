#pragma once

#include <unordered_map>

#include "ruby/values/names.h"
#include "ruby/values/tables.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

struct Variable {
  std::string name;
  Address value;
};

std::optional<Address> find_variable(const std::vector<Variable>& variables, std::string_view name);

inline constexpr Address kFalse;
inline constexpr Address kTrue(0x14);

inline std::optional<int64_t> small_integer(Address value) {
  if ((value.value() & 1) == 0) return std::nullopt;
  return static_cast<int64_t>(value.value()) >> 1;
}

// What is in any of Ruby's values. Whatever makes no sense throws an Error. `memory` should be a
// cache; what this keeps itself never changes in a process.
class ValueReader {
 public:
  struct Text {
    std::string bytes;    // the first of them
    uint64_t length = 0;  // of all
    uint32_t encoding = 0;
  };

  ValueReader(const Memory& memory, const Interpreter& ruby, const VmRoots& roots)
      : ruby_(ruby),
        roots_(roots),
        at_(roots.layout),
        objects_(memory, at_),
        names_(objects_, roots.vm, roots.symbols) {}
  ValueReader(const ValueReader&) = delete;

  const Interpreter& ruby() const { return ruby_; }
  const VmRoots& roots() const { return roots_; }
  const Objects& objects() const { return objects_; }
  const Names& names() const { return names_; }

  // Throws an Error, for the user, unless values that every Ruby has read as they should.
  void prove();

  Address nil() const { return Address(at_.nil); }
  Address unset() const { return Address(at_.nil == 4 ? 0x24 : 0x34); }
  bool is_in_heap(Address value) const { return value.value() % 8 == 0 && value > nil(); }

  // Without singleton classes and modules. Null for one of Ruby's own hidden objects.
  Address class_of(Address object) const { return real_class(objects_.pointer(object, 8)); }
  Address real_class(Address klass) const;
  Address parent_of(Address klass) const;
  bool is_a(Address object, std::string_view class_name) const;

  // Of any value. An anonymous class has its address, as in Ruby.
  std::string class_name(Address value) const;
  std::string module_name(Address module) const;

  std::optional<double> float_of(Address value) const;
  Text string(Address value, uint64_t most_bytes) const;
  std::optional<std::string> symbol_name(Address value);
  const std::string& id_name(uint64_t id);

  Entries entries(Address hash, Part part = {}) const;
  std::vector<Address> weak_keys(Address map) const;

  // Of a Struct, a Data or a Range; that has no names.
  std::vector<Address> member_values(Address value) const;
  std::vector<Variable> members(Address value);

  // Of a plain object, a class or a module, with Ruby's hidden ones. Other objects keep theirs in
  // a table of the VM's, which is not read.
  std::vector<Variable> variables(Address object);

  // The names of an object's variables by their places, wherever it keeps the values.
  std::vector<std::string> field_names(Address object);

  // Of the shape in an object's flags.
  struct FieldCounts {
    uint32_t used = 0;
    uint32_t room = 0;
  };
  FieldCounts field_counts(uint64_t flags);

  // Of the IMEMO that has another object's variables, from Ruby 4.0 on; else kAbsent.
  int32_t fields_kind();

  // The shape of objects that have a table for their variables, in Ruby 3.2 to 3.4.
  uint32_t complex_shape();

  // Its own, without those that are yet to be autoloaded.
  std::vector<Variable> constants(Address module);
  std::optional<Address> constant(Address module, std::string_view name);
  Address object_class() const;

  // Thread#[], of a fiber's C struct.
  std::vector<Variable> fiber_locals(Address fiber);

  // Without those that Ruby computes.
  std::vector<Variable> globals();

 private:
  struct Slot {
    std::string name;
    uint32_t index = 0;
  };

  Address extension_of(Address klass) const;
  std::vector<Entry> constant_table(Address module) const;
  uint64_t id_of(Address serial) const;
  std::vector<Variable> named(const std::vector<Entry>& entries);
  std::vector<Variable> named_by_serial(const std::vector<Entry>& entries);
  std::vector<Slot> slots_by_class(Address object);
  std::vector<Variable> variables_by_index(Address object);
  std::vector<Variable> variables_by_shape(Address owner, Address values);
  const std::vector<Slot>& slots_of(uint32_t shape);
  Address shape_at(uint32_t id);
  Address find_shapes() const;

  const Interpreter& ruby_;
  const VmRoots& roots_;
  const Layout& at_;
  Objects objects_;
  Names names_;
  std::optional<Address> shapes_;
  std::optional<int32_t> fields_kind_;
  std::unordered_map<uint64_t, std::string> id_names_;
  std::unordered_map<uint32_t, std::vector<Slot>> slots_;
};

}  // namespace biopsy::ruby
