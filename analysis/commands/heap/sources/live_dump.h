#pragma once

#include <vector>

#include "commands/cli/invocation.h"
#include "runtime/runtime.h"
#include "runtime/heap_reader.h"

namespace biopsy {

inline constexpr uint32_t kWholeStrings = UINT32_MAX;  // as HeapColumns::text_bytes

// `own`, then the options that choose a process or a core and say how its heap is taken.
std::vector<Option> live_dump_options(std::vector<Option> own);

// What those options ask for.
DumpOptions dump_options(const Arguments& arguments);

// Throws UsageError if any was given for a heap that is not taken from a process or a core.
void forbid_live_dump_options(const Arguments& arguments);

// Throws if the runtime cannot take the target's heap in that way.
void check_heap_can_be_taken(const Runtime& runtime, const Target& target,
                             const DumpOptions& options);

TakenHeap take_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                    Monitor& monitor);

}  // namespace biopsy
