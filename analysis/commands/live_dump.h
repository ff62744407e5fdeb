#pragma once

#include <vector>

#include "commands/invocation.h"
#include "target/heap_dump.h"

namespace biopsy {

// `own`, then the options that choose a process and say how its heap is taken.
std::vector<Option> live_dump_options(std::vector<Option> own);

// What those options ask for.
DumpOptions dump_options(const Arguments& arguments);

// Throws UsageError if any was given for a heap that is not taken from a process.
void forbid_live_dump_options(const Arguments& arguments);

DumpResult dump_target(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor);

}  // namespace biopsy
