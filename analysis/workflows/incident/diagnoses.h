#pragma once

#include "findings/examination.h"
#include "findings/leak_hunt.h"

namespace biopsy {

// Goes down from the largest object for as long as one object keeps most of the memory. The
// runtime's own objects are passed over.
std::optional<MainHolder> find_main_holder(Heap& heap, Monitor& monitor);

// `hunt` is of these two heaps and of any between them. `first` may be null.
GrowthFinding judge_growth(const Heap* first, const Heap& last, LeakHunt hunt, Monitor& monitor);

CpuFinding judge_cpu(Recording recording);

}  // namespace biopsy
