#pragma once

#include <cstdint>
#include <optional>

#include "target/modules.h"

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
};

// The way from the list of threads to each one's Deque of runnable fibers.
struct SchedulerLayout {
  Address threads;
  uint32_t next_thread = 0;  // in a Thread; 0 if there is one thread only
  uint32_t scheduler = 0;    // in a Thread
  uint32_t run_queue = 0;    // in a Crystal::Scheduler
};

struct Deque {
  int32_t type_id;
  int32_t start;
  int32_t size;
  int32_t capacity;
  Address buffer;

  bool is_plausible() const {
    return type_id > 0 && start >= 0 && size >= 0 && start <= capacity && size <= capacity &&
           (capacity == 0 || buffer);
  }
};

// Where one process keeps its fibers.
struct Layout {
  Address fibers;  // a LinkedList
  FiberLayout fiber;
  Address main_proc;  // what stands for a block in a thread's first fiber, which nobody spawned
  std::optional<SchedulerLayout> scheduler;
};

// Finds the layout from the shape of what the executable's globals point at, so it needs neither
// symbols nor a version. It relies on the oldest fibers alone, and the target may run meanwhile.
// Nothing if no global fits.
std::optional<Layout> probe_layout(const Memory& memory, const Module& executable);

}  // namespace biopsy::crystal
