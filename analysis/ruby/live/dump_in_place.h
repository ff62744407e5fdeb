#pragma once

#include "base/sink.h"
#include "ruby/live/interpreter.h"
#include "target/heap_dump.h"

namespace biopsy::ruby {

// Has the target itself run ObjectSpace.dump_all, into a pipe.
DumpResult dump_in_place(Target& target, const Interpreter& ruby, const DumpOptions& options,
                         Sink& out, Monitor& monitor);

}  // namespace biopsy::ruby
