#pragma once

#include "findings/examination.h"
#include "workflows/context.h"

namespace biopsy {

struct ExaminationPlan {
  Duration duration;  // of the profile
  std::string symbols_file;
  bool with_strings = false;
};

// A part that fails leaves only its reason.
Examination examine(WorkflowContext& context, Target& target, const ExaminationPlan& plan);

}  // namespace biopsy
