#pragma once

#include <functional>

#include "base/monitor.h"
#include "target/symbols/modules.h"

namespace biopsy::native {

// The usable bytes of the block that starts at an address, or 0 if none does. One that was freed
// may still pass for a block.
using BlockSizes = std::function<uint64_t(Address)>;

// A heap that is damaged elsewhere than near a block does no harm. `memory` and
// `modules` must outlive the result. Throws an Error for an unknown allocator.
BlockSizes find_blocks(const Target& target, const Memory& memory, const Modules& modules,
                       Monitor& monitor);

}  // namespace biopsy::native
