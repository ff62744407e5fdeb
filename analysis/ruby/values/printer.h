#pragma once

#include "base/named_value.h"
#include "ruby/fibers/backtraces.h"
#include "ruby/values/value_reader.h"

namespace biopsy::ruby {

// Spells values as Ruby's built-in `inspect` would. A class's own `inspect` cannot be run, so its
// objects show their variables. What is damaged is "#<unreadable 0x…>", and the rest is still
// given.
class Printer {
 public:
  explicit Printer(ValueReader& reader)
      : reader_(reader),
        objects_(reader.objects()),
        backtraces_(objects_, reader.names(), reader.ruby()) {}

  std::string print(Address value, const ValueLimits& limits = {});
  NamedValue named(std::string name, Address value, const ValueLimits& limits = {});

  // Where a Proc's block was written.
  std::optional<Frame> site_of(Address proc) { return backtraces_.site_of(proc); }

  // The items of a Set, or nothing for any other value.
  std::optional<Entries> set_items(Address value, Part part);

 private:
  void add(Address value);
  void add_immediate(Address value);
  void add_in_heap(Address value);
  void add_array(Address array);
  void add_hash(Address hash);
  void add_struct(Address value);
  void add_object(Address object);
  void add_data(Address object);
  bool add_set(Address value);
  void add_regexp(Address regexp);
  void add_variables(Address owner, const std::vector<Variable>& variables);

  // The first `shown` of `count` items with commas between, unless a cycle or a limit cuts them.
  void add_items(Address owner, uint64_t shown, uint64_t count, const auto& add_item);
  std::string header_of(Address object) const;

  ValueReader& reader_;
  const Objects& objects_;
  Backtraces backtraces_;
  ValueLimits limits_;
  std::vector<Address> open_;
  std::string text_;
};

}  // namespace biopsy::ruby
