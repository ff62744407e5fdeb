#pragma once

#include <vector>

#include "ruby/values/names.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

// What is true of every Ruby process if a group of the layout's fields is right. The process runs
// meanwhile, and a thread may be damaged, so where there are many witnesses the majority counts.
// A check may throw an Error for "no".
class LayoutChecks {
 public:
  LayoutChecks(const Memory& memory, const Interpreter& ruby, const VmRoots& roots);

  bool ractors() const;
  bool thread_list() const;
  bool ready_queue() const;
  bool gvl_owner() const;
  bool thread_states() const;
  bool thread_roots() const;
  bool thread_ends() const;
  bool fibers() const;
  bool awaited_mutexes() const;
  bool machine_stacks() const;

  bool frames() const;
  bool code() const;
  bool lines() const;
  bool first_lines() const;
  bool methods() const;

  bool class_names() const;
  bool descriptors() const;

 private:
  Address word(Address base, int64_t offset) const { return objects_.pointer(base, offset); }
  Address context_of(Address thread) const { return word(thread, at_.thread_context); }
  bool is_thread(Address address) const;
  bool is_fiber(Address address) const;
  Address main_ractor() const;
  Address outermost_frame(Address thread) const;

  // The oldest threads, and their outer frames, which change least.
  std::vector<Address> threads() const;
  std::vector<Address> outer_frames(bool of_c_functions) const;
  std::vector<Address> bodies() const;

  const Interpreter& ruby_;
  const VmRoots& roots_;
  const Layout& at_;
  Objects objects_;
  Names names_;
  Address main_;
};

}  // namespace biopsy::ruby
