#pragma once

#include <optional>
#include <string>
#include <vector>

#include "crystal/layout/layout.h"

namespace biopsy::crystal {

// A thread, a scheduler that has no thread just now, or an execution context's shared queue.
struct SampledScheduler {
  int thread = 0;
  std::string name;
  std::string context;  // the name of its execution context, if it has one
  std::optional<std::vector<Address>> run_queue;
  Address loop_fiber;  // the one in which the runtime looks for work, or the thread for a scheduler
  Address thread_fiber;  // stands for the stack that the thread began on, if the runtime started it
};

struct SchedulerSample {
  std::vector<SampledScheduler> schedulers;
  bool has_every_queue = false;
};

SchedulerSample sample_schedulers(const Memory& heap, const Layout& layout,
                                  const std::vector<Thread>& threads);

// Whether the fiber has an execution context to itself, and has put its thread to sleep there.
bool waits_in_isolation(const Memory& heap, const Layout& layout, Address fiber);

}  // namespace biopsy::crystal
