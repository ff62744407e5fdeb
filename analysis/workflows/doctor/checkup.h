#pragma once

#include "commands/cli/invocation.h"
#include "report/doctor/doctor_report.h"

namespace biopsy {

// Adds what is known of the invocation's process, and which commands work on it. Every verdict
// comes from the checks that the command itself makes, and nothing is run in the process.
void check_up_on_process(Invocation& invocation, Checkup& checkup);

}  // namespace biopsy
