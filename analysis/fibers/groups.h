#pragma once

#include <vector>

#include "fibers/snapshot.h"

namespace biopsy {

// Fibers that were spawned at one place and have the same stack, in the snapshot's order.
using FiberGroup = std::vector<const Fiber*>;

// Largest first. Among equals, busy fibers come first and those without user code last.
std::vector<FiberGroup> group_fibers(const FiberSnapshot& snapshot);

}  // namespace biopsy
