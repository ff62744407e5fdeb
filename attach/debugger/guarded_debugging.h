#pragma once

#include <optional>

#include "attach/debugger/debugger_breakpoints.h"
#include "attach/guardian/client.h"

namespace biopsy {

// While it lives, a debugger may let its process run and then die, with no harm. The debugger's own
// breakpoints are lifted, and a guardian clears what else it would leave.
class GuardedDebugging {
 public:
  GuardedDebugging(Debugger& debugger, int pid, const std::string& executable);
  GuardedDebugging(const GuardedDebugging&) = delete;
  ~GuardedDebugging();

  // For a debugger that inserts its breakpoints for each run.
  void prepare_run();

 private:
  Debugger& debugger_;
  int pid_;
  guardian::Client guardian_;
  std::optional<LiftedBreakpoints> lifted_;
};

}  // namespace biopsy
