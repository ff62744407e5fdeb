#pragma once

#include "heap/heap.h"
#include "ruby/heap/listing/heap_view.h"

namespace biopsy::ruby {

// The heap of a Ruby that stands still, by reads alone: of a core, or of a copy that reaches no
// safe point. Plain objects are exact, and the rest is guessed.
Heap list_memory(HeapView& view, const std::vector<Thread>& threads, const HeapColumns& columns,
                 Monitor& monitor);

}  // namespace biopsy::ruby
