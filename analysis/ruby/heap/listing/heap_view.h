#pragma once

#include "ruby/heap/listing/slots.h"
#include "ruby/values/value_reader.h"
#include "target/memory/recent_pages.h"

namespace biopsy::ruby {

// A Ruby whose layout is proven, for those who read its heap. Its arguments must outlive it.
class HeapView {
 public:
  // Throws an Error unless the layout is borne out.
  HeapView(const Target& target, const Interpreter& ruby, const std::string& symbols_file);
  HeapView(const HeapView&) = delete;

  const Target& target() const { return target_; }
  const Modules& modules() const { return modules_; }
  const Interpreter& ruby() const { return values_.ruby(); }
  const VmRoots& roots() const { return roots_; }
  const Layout& layout() const { return roots_.layout; }
  const slots::Format& format() const { return format_; }
  RecentPages& memory() { return memory_; }
  ValueReader& values() { return values_; }
  const Objects& objects() const { return values_.objects(); }

  // The `read` of slots.h. Throws UnreadableMemory.
  uint64_t operator()(uint64_t address) const { return memory_.read<uint64_t>(Address(address)); }

  // Appends the references in an object's variables, members, locals or entries, with their tags.
  void append_values(Address object, uint64_t flags, std::vector<uint64_t>& words);

  // Of a fiber's struct: whether its thread holds what it does, as when it has no object.
  bool is_part_of_its_thread(Address fiber) const {
    return !ruby().is_at_least(3, 2) || !objects().pointer(fiber, layout().fiber_self);
  }

  // "env", "iseq"
  std::string_view imemo_name(uint64_t flags) const;

  // What a wrapped struct's type says of it. One without a type has only a function to mark.
  struct DataType {
    std::string name;
    bool has_references = false;
    bool has_size = false;
  };
  const DataType& data_type(Address object, uint64_t flags, uint64_t type_word);

  // A String, an Array and the like keep their variables in a table of the VM's. This is what that
  // has for the object: a block of malloc's, or from Ruby 4.0 on an IMEMO. May be null.
  Address outside_variables(Address object, uint64_t flags);
  bool has_outside_variables(uint64_t flags) const;

 private:
  std::vector<Entry> find_outside_variables();

  const Target& target_;
  Modules modules_;
  VmRoots roots_;
  RecentPages memory_;
  ValueReader values_;
  slots::Format format_;
  std::unordered_map<uint64_t, DataType> data_types_;
  std::optional<std::vector<Entry>> outside_variables_;  // by object
};

}  // namespace biopsy::ruby
