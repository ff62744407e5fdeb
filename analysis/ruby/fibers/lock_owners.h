#pragma once

#include "ruby/fibers/sample.h"

// The owners of locks that record none. Each is found from what the threads have on their stacks,
// and is null unless that leaves no doubt.
namespace biopsy::ruby {

// The one fiber that has the IO of this descriptor in a variable.
const SampledFiber* fiber_with_descriptor(const Objects& objects,
                                          const std::vector<SampledFiber>& fibers, int descriptor);

// Before Ruby 3.2, the thread that is autoloading the constant for which `waiter` sleeps.
const SampledThread* autoloading_thread(const Objects& objects,
                                        const std::vector<SampledThread>& threads,
                                        const SampledThread& waiter);

}  // namespace biopsy::ruby
