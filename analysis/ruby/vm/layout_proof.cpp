#include "ruby/vm/layout_proof.h"

#include <fmt/core.h>

#include <algorithm>

#include "ruby/vm/layout_checks.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

using L = Layout;

struct Group {
  std::string_view name;
  bool (LayoutChecks::*holds)() const;
  std::vector<int32_t L::*> fields;
  std::string_view loss;  // what the user does without; empty if the group is essential
  int32_t reach = 0;      // how far a jmp_buf or a pthread type before it can move it
};

constexpr int32_t kReachOfLocks = 64;
constexpr int32_t kReachOfJumpBuffers = 512;

// Each check relies on the groups before it.
std::vector<Group> groups_of(const Interpreter& ruby) {
  using C = LayoutChecks;
  // Then a thread has a jmp_buf before its scheduler and its name.
  const bool is_early = !ruby.is_at_least(3, 1);
  std::vector<int32_t L::*> after_gvl_lock{&L::ractor_ready_queue};
  if (ruby.is_at_least(3, 3)) after_gvl_lock.push_back(&L::ractor_gvl_owner);
  return {
      {"Ractors", &C::ractors, {&L::ractor_node}, "", kReachOfLocks * 2},
      {"list of threads",
       &C::thread_list,
       {&L::ractor_threads, &L::ractor_gvl_owner, &L::ractor_ready_queue},
       "",
       kReachOfLocks},
      {"queue for the GVL", &C::ready_queue, after_gvl_lock, "", kReachOfLocks},
      {"GVL", &C::gvl_owner},
      {"threads", &C::thread_states},
      {"threads",
       &C::thread_roots,
       {&L::thread_locking_mutex, &L::thread_proc, &L::thread_root_fiber, &L::thread_scheduler,
        &L::thread_name},
       "",
       is_early ? 0 : kReachOfLocks},
      {"threads",
       &C::thread_ends,
       {&L::thread_scheduler, &L::thread_name},
       "",
       is_early ? kReachOfJumpBuffers : 0},
      {"fibers",
       &C::fibers,
       {&L::fiber_proc, &L::fiber_resumer, &L::fiber_status},
       "",
       kReachOfJumpBuffers},
      {"frames", &C::frames},
      {"code", &C::code},
      {"tables of lines", &C::lines, {&L::body_line_count}, "frames have no lines"},
      {"first lines of blocks", &C::first_lines, {&L::body_first_line}, "spawn sites have none"},
      {"methods", &C::methods},
      {"names of classes",
       &C::class_names,
       {&L::class_path, &L::class_variable_table, &L::vm_shapes},
       "methods are shown without theirs"},
      {"waits for a mutex",
       &C::awaited_mutexes,
       {&L::thread_locking_mutex},
       "the verdict `deadlock` is left out"},
      {"machine stacks",
       &C::machine_stacks,
       {&L::context_machine_stack},
       "native frames and deadlocks through `autoload` are left out"},
      {"descriptors of IO objects", &C::descriptors, {&L::file_io}, "some waits name none"}};
}

bool holds(const Group& group, const Memory& memory, const Interpreter& ruby,
           const VmRoots& roots) try {
  const CachedMemory cached(memory);
  return (LayoutChecks(cached, ruby, roots).*group.holds)();
} catch (const Error&) {
  return false;
}

// The process runs meanwhile, so the expected place gets several tries, and another has to pass
// twice. The nearest comes first.
bool fit(const Group& group, const Memory& memory, const Interpreter& ruby, VmRoots& roots) {
  constexpr int kTries = 4;
  const auto passes = [&] { return holds(group, memory, ruby, roots); };
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (passes()) return true;
  }
  const Layout first = roots.layout;
  for (int32_t shift = 8; shift <= group.reach; shift = shift > 0 ? -shift : 8 - shift) {
    bool is_inside = true;
    for (const auto field : group.fields) {
      if (first.*field == kAbsent) continue;
      roots.layout.*field = first.*field + shift;
      is_inside = is_inside && roots.layout.*field >= 0;
    }
    if (is_inside && passes() && passes()) return true;
  }
  roots.layout = first;
  return false;
}

}  // namespace

bool is_vm(const Objects& objects, Address vm) try {
  const Layout& at = objects.layout();
  const Address thread(objects.memory().try_read<uint64_t>(vm + at.vm_main_thread).value_or(0));
  if (!may_be_pointer(thread.value()) ||
      objects.memory().try_read<uint64_t>(thread + at.thread_vm) != vm.value()) {
    return false;
  }
  const Address context = objects.pointer(thread, at.thread_context);
  const Address self = objects.pointer(thread, at.thread_self);
  return objects.data_name(self) == "VM/thread" && objects.data(self) == thread &&
         objects.pointer(context, at.context_thread) == thread &&
         objects.pointer(context, at.context_fiber) + at.fiber_context == context;
} catch (const Error&) {
  return false;
}

std::string_view prove_layout(const Memory& memory, const Interpreter& ruby, VmRoots& roots) {
  for (const Group& group : groups_of(ruby)) {
    if (fit(group, memory, ruby, roots)) continue;
    if (group.loss.empty()) return group.name;
    for (const auto field : group.fields) roots.layout.*field = kAbsent;
    roots.unproven.push_back(
        fmt::format("The {} cannot be read in this build of Ruby, so {}.", group.name, group.loss));
  }
  return {};
}

}  // namespace biopsy::ruby
