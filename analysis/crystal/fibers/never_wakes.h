#pragma once

#include "crystal/fibers/fiber_sample.h"
#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::crystal {

// Marks the fibers that can never wake, or says in the snapshot why that was left out. If any fiber
// could be one, and a short search does not rule that out, it reads the heap: from a copy, unless
// the target stands still anyway. `snapshot` must be built from `sample`.
void mark_never_waking(Target& target, const Modules& modules, const Layout& layout,
                       const FiberSample& sample, FiberSnapshot& snapshot, Monitor& monitor);

}  // namespace biopsy::crystal
