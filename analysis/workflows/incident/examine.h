#pragma once

#include "findings/examination.h"
#include "workflows/context.h"
#include "workflows/process_tree/turns.h"

namespace biopsy {

struct ExaminationPlan {
  Duration duration;  // of the profile
  std::string symbols_file;
  bool with_strings = false;
};

// A part that fails leaves only its reason. Each result holds a heap, so it is handed over at once.
void examine(WorkflowContext& context, Turns& turns, const ExaminationPlan& plan,
             const std::function<void(Examination)>& take);

// What one instant can tell: how the process died, its fibers and its heap.
Examination examine_core(WorkflowContext& context, Target& core, const ExaminationPlan& plan);

}  // namespace biopsy
