#pragma once

#include <vector>

#include "attach/undo/change.h"

namespace biopsy::guardian {

// Knows what a debugger would leave in a process, were it killed while the process runs.
class DebuggerWatch {
 public:
  DebuggerWatch(int pid, std::vector<Change> breakpoints);

  // After its death: takes its breakpoints out, and ends the stop that it was about to make.
  void clear_up() const;

 private:
  int pid_;
  int tracer_;
  Descriptor memory_;
  std::vector<Change> breakpoints_;
};

}  // namespace biopsy::guardian
