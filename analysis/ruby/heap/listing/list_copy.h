#pragma once

#include "heap/heap.h"
#include "ruby/heap/listing/heap_view.h"
#include "ruby/vm/vm.h"

namespace biopsy::ruby {

// The heap of a copy, with the sizes and references that Ruby itself gives. `view` is of that copy.
Heap list_copy(Vm& vm, HeapView& view, const HeapColumns& columns, Monitor& monitor);

// The machine code of the lister, which starts with its entry.
std::string_view lister_code();

}  // namespace biopsy::ruby
