#pragma once

#include <vector>

#include "attach/debugger/debugger.h"
#include "attach/undo/change.h"

namespace biopsy {

enum class Whose : uint8_t { kDebuggers, kAnyones };

// Each as the write that puts it into the code, whether it is there now or not.
std::vector<Change> possible_breakpoints(Debugger& debugger, Whose whose);

// Takes breakpoints out of the code behind the debugger's back, for as long as it lives. One that
// is hit after its debugger has died kills the process.
class LiftedBreakpoints {
 public:
  LiftedBreakpoints(Debugger& debugger, int pid, Whose whose);
  LiftedBreakpoints(const LiftedBreakpoints&) = delete;
  ~LiftedBreakpoints();

  void leave_out() { breakpoints_.clear(); }

 private:
  int pid_;
  Descriptor memory_;  // of the program that it runs now
  std::vector<Change> breakpoints_;
};

}  // namespace biopsy
