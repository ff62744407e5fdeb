#pragma once

#include "ruby/fibers/sample.h"
#include "ruby/heap/estimate/word_scanner.h"

namespace biopsy::ruby {

// The references and sizes that only Ruby's own code knows for sure, guessed without running it.
class Guesses {
 public:
  Guesses(HeapView& view, const SlotIndex& index, const std::vector<Thread>& threads,
          Monitor& monitor);

  // Each appends to `words`, and gives the bytes outside the slot. Included modules must come last,
  // since they share their tables.
  uint64_t of_object(Address object, std::span<const uint64_t> slot, std::vector<uint64_t>& words);
  uint64_t of_outside_variables(Address block, std::vector<uint64_t>& words);

  // The main Ractor, or before there were any the threads; and the class Object.
  std::vector<Address> known_roots() const;

  // What the variables of Ruby and of its extensions hold. It comes after all objects.
  std::vector<uint64_t> of_variables();

  // The machine stack of the thread that has the GVL, or else of the main one. It is a root.
  std::vector<uint64_t> of_current_stack();

 private:
  uint64_t of_data(Address object, std::span<const uint64_t> slot, std::vector<uint64_t>& words);
  uint64_t of_imemo(Address object, std::span<const uint64_t> slot, std::vector<uint64_t>& words);
  uint64_t of_vm();
  void drop_what_ruby_holds(std::vector<uint64_t>& words) const;
  uint64_t of_thread(Address thread, std::vector<uint64_t>& words);
  bool is_current(Address fiber) const { return current_ != nullptr && current_->fiber == fiber; }
  uint64_t of_fiber(Address fiber, std::vector<uint64_t>& words);
  void add_stacks(Address fiber, std::vector<uint64_t>& words);
  void add_machine_stack(Address fiber, std::vector<uint64_t>& words);

  HeapView& view_;
  WordScanner scanner_;
  std::vector<SampledThread> threads_;
  const SampledThread* current_ = nullptr;
  std::vector<Address> ractors_;
  std::unordered_set<uint64_t> pinned_;  // C code keeps these by a list, and not by its variables
};

}  // namespace biopsy::ruby
