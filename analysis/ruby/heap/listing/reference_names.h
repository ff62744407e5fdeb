#pragma once

#include <functional>
#include <span>

#include "heap/graph/graph.h"
#include "ruby/fibers/backtraces.h"
#include "ruby/heap/listing/heap_view.h"
#include "ruby/heap/listing/listed.h"
#include "ruby/values/locals.h"

namespace biopsy::ruby {

// Names an object's references after its variables, constants, members and keys.
class ReferenceNames {
 public:
  // Gives a name its number, which is 0 for "".
  using Numbering = std::function<uint32_t(std::string_view)>;

  // kAdded is for a listing that may lack some of the references that have a name.
  enum class Missing : bool { kIgnored, kAdded };

  ReferenceNames(HeapView& view, Numbering number, Missing missing);

  // Fills `targets` and `notes` from the words of its references, without the one to its class.
  void decode(const Listed& object, std::span<const uint64_t> words);

  // "app/cart.rb:12" for a Proc that is written in Ruby, and otherwise empty.
  const std::string& place_of_block(Address proc);

  std::vector<Address> targets;
  std::vector<EdgeNote> notes;

 private:
  const std::vector<uint32_t>& fields_of(const Listed& object);
  uint32_t name_of_symbol(const Listed& hash, Address symbol);
  void name_variables(const Listed& object);
  std::vector<Variable> outside_variables(Address object);
  std::vector<Variable> variables_of_fiber(Address fiber);

  HeapView& view_;
  Numbering number_;
  Missing missing_;
  Locals locals_;
  Backtraces backtraces_;
  uint32_t key_;
  uint32_t value_;
  std::unordered_map<uint64_t, std::vector<uint32_t>> fields_;  // by shape, class or code
  std::vector<std::pair<Address, uint32_t>> symbols_{1 << 14};  // the recent ones, by serial number
  std::vector<Address> thread_variables_;                       // their Hashes, sorted
  std::unordered_map<Address, std::string> places_;             // by code
};

}  // namespace biopsy::ruby
