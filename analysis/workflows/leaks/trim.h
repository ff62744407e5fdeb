#pragma once

#include "findings/malloc_use.h"
#include "workflows/context.h"

namespace biopsy {

// Has malloc in the process itself give its free pages back. Throws Unsafe if that is expected to
// take longer than the target's safeguards allow.
Trim trim_process(const WorkflowContext& context, Target& target, const std::string& symbols_file);

}  // namespace biopsy
