#pragma once

#include <optional>

#include "heap/heap.h"
#include "heap/queries/resident_size.h"
#include "runtime/runtime.h"

namespace biopsy {

// Splits the resident size of a process, without stopping it. `heap` is its heap of
// a moment ago, with edges. Nothing for a core, or for a process that has ended.
std::optional<ResidentSize> explain_resident_size(const Runtime& runtime, Target& target,
                                                  const Heap& heap, Monitor& monitor);

}  // namespace biopsy
