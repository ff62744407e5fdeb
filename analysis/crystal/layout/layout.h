#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "target/symbols/modules.h"

namespace biopsy::crystal {

// Thread::LinkedList, which holds the fibers and the threads.
struct LinkedList {
  uint64_t type_id;
  Address head;
  Address tail;
};

// Offsets into a Fiber. Those with values are the same in every release, and are checked too.
struct FiberLayout {
  uint32_t type_id = 0;
  uint32_t stack_top = 8;  // also the start of its Fiber::Context
  uint32_t resumable = 16;
  uint32_t stack_limit = 24;  // the lowest address of its stack
  uint32_t stack_bottom = 0;  // just past the highest
  uint32_t name = 0;
  uint32_t next = 0;
  uint32_t previous = 0;
  uint32_t proc = 0;
  uint32_t timeout_action = 0;     // set during a select with a timeout; its timers come before
  uint32_t execution_context = 0;  // followed by its link in a queue; 0 in a build without them
};

// The list of threads, and the way from each to its Deque of runnable fibers.
struct ThreadLayout {
  Address list;
  uint32_t type_id = 0;
  uint32_t main_fiber = 0;
  uint32_t next = 0;       // 0 if unknown, when there was one thread only
  uint32_t name = 0;       // 0 before threads had names
  uint32_t scheduler = 0;  // 0 with execution contexts
  uint32_t run_queue = 0;  // in a Crystal::Scheduler
};

// Where one process keeps its fibers.
struct Layout {
  Address fibers;  // a LinkedList
  FiberLayout fiber;
  Address main_proc;  // what stands for a block in a thread's first fiber, which nobody spawned
  std::optional<ThreadLayout> threads;
  Address default_context;  // the first execution context, in a build that has them
  Address image_start;      // of the executable, where no object that changes can be
  Address image_end;
  std::vector<Mapping> submission_queues;  // of io_uring, if it uses that
};

// Finds the layout from the shape of what the executable's globals point at, so it needs neither
// symbols nor a version. It relies on the oldest fibers alone, and the target may run meanwhile.
// Nothing if no global fits.
std::optional<Layout> probe_layout(const Memory& memory, const Module& executable);

// The same for the target's executable. Throws if there is none.
Layout require_layout(const Target& target, const Modules& modules);

}  // namespace biopsy::crystal
