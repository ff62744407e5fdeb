#pragma once

#include "crystal/fibers/fiber_sample.h"

namespace biopsy::crystal {

// Fills in the sample's fibers, without their stacks, and its broken link.
void walk_fiber_list(const Memory& heap, const Layout& layout, FiberSample& sample);

}  // namespace biopsy::crystal
