#pragma once

#include "crystal/fibers/fiber_sample.h"
#include "fibers/snapshot.h"

namespace biopsy::crystal {

// Whether only another fiber can end this one's wait, through objects that are known. One that
// waits to be resumed may be known only to the event loop, or be on its way through a pipe to
// another thread.
bool needs_waker(const Fiber& fiber);

// True if a short search finds, for each fiber that needs a waker, that something live holds what
// it waits on. False proves nothing. The target runs on meanwhile, so a healthy one is spared a
// second stop. `snapshot` must be built from `sample`.
bool finds_every_waker(const Memory& memory, const Modules& modules, const Layout& layout,
                       const FiberSample& sample, const FiberSnapshot& snapshot, Monitor& monitor);

}  // namespace biopsy::crystal
