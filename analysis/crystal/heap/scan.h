#pragma once

#include "crystal/heap/cells.h"
#include "crystal/heap/classes.h"

namespace biopsy::crystal {

// Reads the heap once, in batches, on two threads. `columns` says what to keep of Strings.
Cells scan_heap(const Memory& memory, const gc::Blocks& blocks, const Module& executable,
                const Classes& classes, const HeapColumns& columns, Monitor& monitor);

}  // namespace biopsy::crystal
