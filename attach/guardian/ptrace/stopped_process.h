#pragma once

#include <vector>

#include "attach/guardian/ptrace/interrupted_calls.h"
#include "attach/guardian/ptrace/tracee.h"
#include "attach/guardian/subject.h"

namespace biopsy::guardian {

// Holds every thread of a process still, and lets them all go when it goes. No signal is held back
// meanwhile, no system call fails for it, and a process that was suspended stays so.
class StoppedProcess {
 public:
  enum class Extent : uint8_t { kAllThreads, kMainThread };

  // Gives up, with an Error, if some thread has not stopped within `limit`.
  StoppedProcess(int pid, Duration limit, Extent extent = Extent::kAllThreads);
  StoppedProcess(const StoppedProcess&) = delete;
  ~StoppedProcess() { release(); }

  int pid() const { return pid_; }

  // The main thread first.
  const std::vector<Tracee>& tracees() const { return stopped_; }
  std::vector<Thread> threads() const;

  Clock::time_point deadline() const { return deadline_; }

  // Returns for how long the process stood still.
  Duration release();

 private:
  void seize_main_thread();
  std::vector<Tracee> seize_new_threads();
  void stop(std::vector<Tracee> running);
  void mend_call_of(const Tracee& tracee) const;

  int pid_;
  Extent extent_;
  std::optional<InterruptedCalls> calls_;
  std::vector<int> seen_;
  std::vector<Tracee> stopped_;
  Clock::time_point start_;
  Clock::time_point deadline_;
};

// For how long a stop of all its threads holds a process, with no work done meanwhile.
Duration estimate_stop(int pid);

// Waits for the debugger of a command that has died to let go. False if the process cannot be
// stopped: it is still traced, or a stop of ours has failed and left threads traced until we exit.
bool wait_until_untraced(int pid);

}  // namespace biopsy::guardian
