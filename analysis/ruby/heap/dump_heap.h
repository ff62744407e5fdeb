#pragma once

#include "base/io/sink.h"
#include "ruby/vm/vm.h"
#include "runtime/heap_reader.h"
#include "target/target.h"

namespace biopsy::ruby {

void collect_without_finalizers(Vm& vm);

// Has a copy of the target run ObjectSpace.dump_all, and passes on what it writes.
DumpResult dump_heap(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor);

// The same, never in place. `afterwards` sees the copy in the state that was dumped.
DumpResult dump_copy(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor,
                     const std::function<void(const Copy&)>& afterwards);

}  // namespace biopsy::ruby
