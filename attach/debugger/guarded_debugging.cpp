#include "attach/debugger/guarded_debugging.h"

namespace biopsy {

GuardedDebugging::GuardedDebugging(Debugger& debugger, int pid, const std::string& executable)
    : debugger_(debugger), guardian_(executable) {
  Monitor uncancellable;
  // The guardian hears of each place before a breakpoint is put there for our sake.
  guardian_.request(guardian::WatchDebugger{guardian::Subject{pid},
                                            possible_breakpoints(debugger, Whose::kAnyones)},
                    uncancellable);
  kept_breakpoints_ = debugger.keep_breakpoints_inserted(true);
  lifted_.emplace(debugger, pid, Whose::kDebuggers);
}

GuardedDebugging::~GuardedDebugging() {
  try {
    // A debugger that is quitting would not take them out again.
    if (!kept_breakpoints_) lifted_->leave_out();
    lifted_.reset();
    debugger_.keep_breakpoints_inserted(kept_breakpoints_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the process has exited
  }
  guardian_.dismiss();
}

}  // namespace biopsy
