#pragma once

#include "base/io/sink.h"
#include "ruby/heap/listing/heap_view.h"
#include "ruby/vm/vm.h"

namespace biopsy::ruby {

void collect_without_finalizers(Vm& vm);

// Has a copy whose collector is off run ObjectSpace.dump_all, and passes on what it writes. With a
// view of the copy, that has names.
void dump_all(Vm& vm, HeapView* view, bool free_slots_too, Sink& out);

}  // namespace biopsy::ruby
