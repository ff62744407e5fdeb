#pragma once

#include "crystal/fibers/fiber_sample.h"
#include "fibers/snapshot.h"
#include "target/symbols/modules.h"

namespace biopsy::crystal {

// Does the slow work on a sample, while the target runs again: frames, states, waits and threads.
// The snapshot's fibers are in the sample's order.
FiberSnapshot build_snapshot(const Target& target, const Modules& modules, const Layout& layout,
                             const FiberSample& sample, Monitor& monitor);

}  // namespace biopsy::crystal
