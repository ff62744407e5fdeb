#pragma once

#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::ruby {

// Marks the threads and fibers that can never wake, or says in the snapshot why that was left out.
// If any could be one, a copy of the target dumps its heap.
void mark_never_waking(Target& target, FiberSnapshot& snapshot, Monitor& monitor);

}  // namespace biopsy::ruby
