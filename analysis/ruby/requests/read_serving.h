#pragma once

#include "ruby/fibers/waits.h"
#include "ruby/vm/vm_roots.h"

namespace biopsy::ruby {

struct SampledServer {
  const Memory& memory;  // with the stacks as they were in the stop
  const Interpreter& ruby;
  const VmRoots& roots;
  const std::vector<SampledFiber>& fibers;
  const Waits& waits;
  Backtraces& backtraces;
};

Serving read_serving(const SampledServer& server, const FiberSnapshot& snapshot,
                     RequestDetail detail);

// Requests are read after the stop. What one that has ended since was made of may be anything once
// the collector has run, so only its kind and its age are kept.
void forget_ended_requests(const Memory& target, const SampledServer& server, Serving& serving);

}  // namespace biopsy::ruby
