#pragma once

#include "findings/checkup.h"
#include "workflows/context.h"

namespace biopsy {

// Adds what is known of the command's process, and which commands work on it. Every verdict
// comes from the checks that the command itself makes, and nothing is run in the process.
void check_up_on_process(WorkflowContext& context, const std::string& symbols_file,
                         Checkup& checkup);

}  // namespace biopsy
