#pragma once

#include "runtime/runtime.h"

namespace biopsy {

// Runtime::read_heap and Runtime::list_heap for Crystal.
TakenHeap read_crystal_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                            Monitor& monitor);
Duration list_crystal_heap(Target& target, const DumpOptions& options, bool with_strings,
                           const UseListing& use, Monitor& monitor);

}  // namespace biopsy
