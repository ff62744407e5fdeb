#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ruby/values/objects.h"
#include "ruby/vm/vm.h"

namespace biopsy::ruby {

// Looks at the objects of a copy with none of the program's code: no overridden method, autoload,
// trace hook or warning runs, and nothing is collected. Only type_at() takes any address; the rest
// need a live object.
class Inspector {
 public:
  using Value = Vm::Value;

  struct Variable {
    uint64_t id;
    Value value;
  };

  struct Members {
    std::vector<Variable> constants;  // private ones too
    std::vector<Variable> variables;  // @name, @@name and Ruby's hidden ones
  };

  explicit Inspector(Vm& vm);

  Vm& vm() const { return vm_; }

  // kNone unless an object starts there.
  ValueType type_at(Value address) const;
  bool is_module(Value address) const;
  bool is_environment(Value address) const;

  bool refers(Value holder, Value held);
  bool is_root(Value object);

  Members members_of(Value module);
  std::vector<Variable> variables_of(Value object);

  // Nothing if the program has replaced the method.
  std::optional<Value> ask(Value receiver, std::string_view method,
                           const std::vector<Value>& arguments = {});

  // Up to the first nil. Empty for anything but an Array.
  std::vector<Value> items(std::optional<Value> array);

  // The value of a C global, such as "rb_cObject".
  Value exported(std::string_view name) const;
  Value class_of(Value object) const;

  // Empty where there is no name.
  std::string id_name(uint64_t id);
  std::string symbol_name(Value symbol);
  std::string module_name(Value module);

 private:
  struct Page {
    uint64_t end;
    uint64_t slot_bytes;
  };

  // Ruby's iterators report to a C function. This one puts two of its arguments in the table that
  // is a third, and answers "go on".
  uint64_t collector(int table, int key, int value);
  uint64_t new_table() { return vm_.call("rb_st_init_numtable"); }
  std::vector<Variable> entries_of(uint64_t table) const;
  bool has_key(uint64_t table, uint64_t key);
  void find_pages();

  Vm& vm_;
  uint64_t collect_variable_;
  uint64_t collect_reference_;
  std::map<uint64_t, Page> pages_;        // by first slot
  std::map<Value, uint64_t> references_;  // a table for each holder
  uint64_t roots_ = 0;                    // a table
};

}  // namespace biopsy::ruby
