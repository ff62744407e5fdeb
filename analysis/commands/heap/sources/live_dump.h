#pragma once

#include <vector>

#include "commands/cli/invocation.h"
#include "runtime/heap_reader.h"

namespace biopsy {

// `own`, then the options that choose a process or a core and say how its heap is taken.
std::vector<Option> live_dump_options(std::vector<Option> own);

// What those options ask for.
DumpOptions dump_options(const Arguments& arguments);

// Throws UsageError if any was given for a heap that is not taken from a process or a core.
void forbid_live_dump_options(const Arguments& arguments);

}  // namespace biopsy
