#pragma once

#include <vector>

#include "fibers/selection.h"

namespace biopsy {

// Fibers that were spawned at one place and have the same stack, kind of wait and verdict, in the
// snapshot's order.
using FiberGroup = std::vector<const Fiber*>;

// The stuck first, then those in a long wait, then the largest. Among equals, busy fibers come
// first and those without user code last.
std::vector<FiberGroup> group_fibers(const FiberSnapshot& snapshot,
                                     const FiberSelection& selection = {});

}  // namespace biopsy
