#pragma once

#include "runtime/heap_reader.h"

// The ways to a Ruby's heap, and the choice between them.
namespace biopsy::ruby {

// `afterwards` sees the process as it was when its heap was read, unless that was in place.
TakenHeap read_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                    Monitor& monitor, const std::function<void(Target&)>& afterwards = {});

// Writes what ObjectSpace.dump_all does, or where Ruby cannot, an estimate in biopsy's format.
DumpResult dump_heap(Target& target, const DumpOptions& options, Contents contents, Sink& out,
                     Monitor& monitor);

}  // namespace biopsy::ruby
