#pragma once

#include "findings/examination.h"

namespace biopsy {

// Goes down from the largest object for as long as one object keeps most of the memory.
std::optional<MainHolder> find_main_holder(Heap& heap, Monitor& monitor);

GrowthFinding judge_growth(const Heap& first, const Heap& last, Duration between, Monitor& monitor);

CpuFinding judge_cpu(Recording recording);

}  // namespace biopsy
