#include "commands/invocation.h"

#include <fmt/core.h>

#include <climits>

#include "commands/shared_options.h"

namespace biopsy {

std::unique_ptr<Target> Invocation::open_target() const {
  if (const auto pid = arguments_.number(options::kPid)) {
    if (*pid == 0 || *pid > INT_MAX) throw UsageError(fmt::format("{} is not a process id.", *pid));
    return front_end_.open_process(static_cast<int>(*pid));
  }
  if (auto target = front_end_.process_at_hand()) return target;
  throw UsageError("there is no process to inspect.",
                   "Name one with -p PID, or attach the debugger to one.");
}

std::unique_ptr<OutputFile> Invocation::create_file(const std::string& path) const {
  using IfExists = OutputFile::IfExists;
  return std::make_unique<OutputFile>(
      path, arguments_.has(options::kForce) ? IfExists::kReplace : IfExists::kRefuse);
}

}  // namespace biopsy
