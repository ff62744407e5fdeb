#pragma once

#include <string>
#include <vector>

#include "commands/cli/front_end.h"
#include "target/live_process.h"

// The biopsy program, detached, which ends tracing before its data fills the target's limits.
namespace biopsy {

constexpr const char* kTracingLimitName = "biopsy-limit";

// As LiveProcess::limit_tracing(). `executable` is the biopsy program.
bool start_tracing_limit(const std::string& executable, int pid,
                         const LiveProcess::TracingState& state, const Safeguards& safeguards);

// Its main(). `shell` runs the command.
int keep_tracing_limit(FrontEnd& shell, const std::vector<std::string>& words);

}  // namespace biopsy
