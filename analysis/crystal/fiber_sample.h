#pragma once

#include <optional>
#include <string>
#include <vector>

#include "crystal/layout.h"
#include "target/sampled_memory.h"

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
  CopiedMemory stack;

  bool stack_holds(Address pointer) const {
    return pointer >= stack_limit && pointer < stack_bottom;
  }
};

struct FiberSample {
  std::vector<SampledFiber> fibers;            // oldest first
  std::optional<std::vector<Address>> queued;  // in the run queues, if those could be read
  Address broken_link;                         // the fiber after which the list is damaged
};

// Copies every fiber of a stopped target, and nothing more. The result points into `threads`.
FiberSample sample_fibers(const Memory& memory, const Layout& layout,
                          const std::vector<Thread>& threads);

}  // namespace biopsy::crystal
