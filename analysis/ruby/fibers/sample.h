#pragma once

#include "ruby/fibers/system_call.h"
#include "ruby/values/objects.h"
#include "target/memory/sampled_memory.h"
#include "target/target.h"

namespace biopsy::ruby {

enum class FiberStatus : uint8_t { kCreated, kResumed, kSuspended, kTerminated };

// kStopped is any wait with a time limit or outside the GVL, and also a bare `sleep`.
enum class ThreadStatus : uint8_t { kRunnable, kStopped, kStoppedForever, kKilled };

struct SampledFrame {
  Address iseq;  // null for a C function
  Address pc;
  Address method;  // the entry of the method that it is or lies in, if any
  Address self;
  Address stack_top;  // where the receiver and arguments of its callee lie
  Address environment;
};

// A mutex's owner, in whichever way this Ruby records it. All null while it is free.
struct MutexOwner {
  uint64_t serial = 0;
  Address fiber;
  Address thread;
};

struct SampledFiber {
  Address address;  // of its C struct, as are `thread` and `resumer`
  Address object;   // null for a root fiber that nobody has asked for
  Address thread;
  Address resumer;
  Address proc;
  uint64_t serial = 0;
  FiberStatus status = FiberStatus::kSuspended;
  bool is_from_stop = true;  // and so of the same instant as the threads
  std::vector<SampledFrame> frames;
  Address last_callee;  // the C method that the innermost frame called last, if it still shows
  std::string error;
  // Of one that a fiber scheduler has parked in a lock, as it was in the stop.
  Address awaited_mutex;
  MutexOwner mutex_owner;
};

struct SampledThread {
  Address address;
  Address object;
  Address name;
  Address proc;
  Address scheduler;
  Address fiber;  // the one that it is on
  Address root_fiber;
  size_t ractor = 0;  // counted from the main one
  ThreadStatus status = ThreadStatus::kRunnable;
  bool is_main = false;
  bool holds_gvl = false;
  bool is_outside_gvl = false;  // in C code that has released it
  bool is_interrupted = false;  // it has been told to wake, raise or die
  bool is_woken = false;        // from a wait, and has yet to get the GVL
  Address awaited_mutex;
  MutexOwner mutex_owner;
  std::optional<Thread> native;  // none for an M:N thread that is parked
  std::optional<SystemCall> call;
  Duration last_deadline{};  // of an M:N thread; it stays after the wait has ended
  CopiedMemory machine_stack;

  bool blocks_gvl() const {
    return holds_gvl && status == ThreadStatus::kRunnable && !is_outside_gvl && call &&
           call->is_blocked;
  }
};

struct ThreadList {
  std::vector<SampledThread> threads;
  bool is_damaged = false;
};

// False if the list is damaged. Before Ruby 3.0, the VM stands for the one Ractor.
bool list_ractors(const Objects& objects, Address vm, std::vector<Address>& ractors);

// What the thread's own struct says, without its Ractor or its kernel thread.
SampledThread sample_thread(const Objects& objects, Address address);

// `stopped` may be empty, to count the threads of a target that runs.
ThreadList sample_threads(const Objects& objects, Address vm, const std::vector<Thread>& stopped);

// For native frames. `memory` should not be a cache.
CopiedMemory copy_machine_stack(const Memory& memory, const Layout& layout,
                                const SampledThread& thread);

// What cannot be read is left in `error`. The `skipped` innermost frames are not looked at.
SampledFiber sample_fiber(const Objects& objects, Address fiber, size_t skipped = 0);

// The same while the target runs: it is read until it is the same twice.
SampledFiber sample_parked_fiber(const Memory& memory, const Layout& layout, Address fiber);

// The Mutex that a Mutex or a Monitor locks; null for any other value.
Address mutex_of(const Objects& objects, Address lock);

// Fills in `awaited_mutex`, if one of its innermost calls is of a lock.
void sample_awaited_mutex(const Objects& objects, SampledFiber& fiber);

FiberStatus status_of_fiber(const Objects& objects, Address fiber);
MutexOwner owner_of_mutex(const Objects& objects, Address mutex);

}  // namespace biopsy::ruby
