#pragma once

#include "commands/runtimes.h"

namespace biopsy {

// Runtime::read_heap for Crystal.
TakenHeap read_crystal_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                            Monitor& monitor);

}  // namespace biopsy
