#include "attach/debugger/guarded_debugging.h"

namespace biopsy {

GuardedDebugging::GuardedDebugging(Debugger& debugger, int pid, const std::string& executable)
    : debugger_(debugger), pid_(pid), guardian_(executable) {
  Monitor uncancellable;
  // The guardian hears of each place before a breakpoint is put there for our sake.
  guardian_.request(guardian::WatchDebugger{guardian::Subject{pid},
                                            possible_breakpoints(debugger, Whose::kAnyones)},
                    uncancellable);
  lifted_.emplace(debugger, pid, Whose::kDebuggers);
}

void GuardedDebugging::prepare_run() {
  if (debugger_.insert_breakpoints())
    LiftedBreakpoints(debugger_, pid_, Whose::kDebuggers).leave_out();
}

GuardedDebugging::~GuardedDebugging() {
  lifted_.reset();
  guardian_.dismiss();
}

}  // namespace biopsy
