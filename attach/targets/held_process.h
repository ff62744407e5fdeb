#pragma once

#include <functional>
#include <string>
#include <vector>

#include "attach/debugger/debugger.h"
#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/undo/change.h"

// System calls in a target itself, for a guardian and a debugger alike.
namespace biopsy {

class DebuggerTarget;

// How a process is reached.
struct Access {
  Target& target;
  guardian::Subject subject;
  std::string executable;              // the biopsy program
  DebuggerTarget* debugged = nullptr;  // the same target, if a debugger holds it

  Debugger* debugger() const;
};

// A process with every thread stopped.
struct HeldProcess {
  int pid;
  const Memory& memory;
  WriteMemory write;

  // Gives a negative errno if it fails.
  std::function<int64_t(const std::vector<uint64_t>& number_and_arguments)> system_call;
};

// The thread that is to run the stub. Each of these throws Unsafe if the kernel would punish it.
Thread checked_caller(const std::vector<Thread>& threads, const guardian::Subject& subject,
                      Intrusion intrusion);

// For whoever traces the process itself.
HeldProcess held_by_us(const guardian::StoppedProcess& stopped, const guardian::Subject& subject,
                       Intrusion intrusion);

// `threads` are as the debugger has them.
HeldProcess held_by_debugger(const Access& access, const std::vector<Thread>& threads,
                             Intrusion intrusion);

}  // namespace biopsy
