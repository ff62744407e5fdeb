#pragma once

#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::crystal {

// Marks the fibers that can never wake, or says in the snapshot why that was left out. If any fiber
// could be one, it reads the heap: from a copy, unless the target stands still anyway.
void mark_never_waking(Target& target, FiberSnapshot& snapshot, Monitor& monitor);

}  // namespace biopsy::crystal
