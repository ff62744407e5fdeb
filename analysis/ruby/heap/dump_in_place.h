#pragma once

#include "base/io/sink.h"
#include "ruby/vm/interpreter.h"
#include "runtime/heap_reader.h"

namespace biopsy::ruby {

// Has the target itself run ObjectSpace.dump_all, into a pipe.
DumpResult dump_in_place(Target& target, const Interpreter& ruby, const DumpOptions& options,
                         Sink& out, Monitor& monitor);

}  // namespace biopsy::ruby
