#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "crystal/fibers/schedulers.h"
#include "crystal/fibers/waits/evidence.h"
#include "crystal/layout/layout.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {

// One Fiber object and the live part of its stack, as they were during the stop.
struct SampledFiber {
  Address address;
  std::optional<std::string> name;
  Address proc;
  Address stack_limit;
  Address stack_top;  // stale while the fiber runs
  Address stack_bottom;
  bool resumable = false;
  const Thread* thread = nullptr;  // the one whose stack pointer is in this stack
  MemoryView stack;                // in one of the sample's blocks
  Evidence evidence;

  // Its stack was read outside the stop and has changed since, so it is certainly not stuck, and
  // both the stack and the evidence may be a few milliseconds off.
  bool has_moved = false;

  bool stack_holds(Address pointer) const {
    return pointer >= stack_limit && pointer < stack_bottom;
  }
};

// May be moved but not copied, since its fibers point into its threads.
struct FiberSample {
  FiberSample() = default;
  FiberSample(FiberSample&&) = default;
  FiberSample& operator=(FiberSample&&) = default;

  std::vector<SampledFiber> fibers;  // oldest first
  std::vector<Thread> threads;
  SchedulerSample scheduling;
  Address broken_link;                               // the fiber after which the list is damaged
  std::vector<std::unique_ptr<std::byte[]>> blocks;  // which hold the stacks
  std::optional<Duration> time;                      // by the clock of the event loop
  Duration pause{};
};

// Sets the `stack` of each. Returns the block that holds the copies.
std::unique_ptr<std::byte[]> copy_stacks(const Memory& memory,
                                         const std::vector<SampledFiber*>& fibers);

// Marks the fibers whose stacks differ from their copies, and returns how many do.
size_t mark_moved(const Memory& memory, const std::vector<SampledFiber*>& fibers);

// Sets the `thread` of each fiber that one is running on.
void find_running_fibers(FiberSample& sample);

// Every fiber at one instant. Where there are many, the stacks of the parked ones are read before
// the stop and compared after it.
FiberSample sample_fibers(Target& target, const Layout& layout, Monitor& monitor);

}  // namespace biopsy::crystal
