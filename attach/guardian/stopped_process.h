#pragma once

#include <vector>

#include "attach/guardian/channel.h"
#include "attach/guardian/tracee.h"

namespace biopsy::guardian {

// Holds every thread of a process still, and lets them all go when it goes. No signal is held back
// meanwhile, and a process that was suspended stays so.
class StoppedProcess {
 public:
  // Gives up, with an Error, if some thread has not stopped within `limit`.
  StoppedProcess(int pid, Duration limit);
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

  int pid_;
  std::vector<int> seen_;
  std::vector<Tracee> stopped_;
  Clock::time_point start_;
  Clock::time_point deadline_;
};

}  // namespace biopsy::guardian
