#pragma once

#include <map>
#include <memory>

#include "ruby/cpu_time/thread_watcher.h"
#include "target/kernel_threads.h"

namespace biopsy::ruby {

// Asks the kernel which of Ruby's threads compute, and for how long they have. Ruby's own memory
// tells neither: a thread may be blocked with the GVL, or busy without it.
class ThreadClocks {
 public:
  // A thread's clock is read at most once in `interval`.
  ThreadClocks(const KernelThreads& kernel, Duration interval)
      : kernel_(kernel), interval_(interval) {}

  // Once a look. It reads two clocks at most.
  void update(const std::map<Address, WatchedThread>& threads, Duration now);

  // Whether it is on a CPU, or waits for one.
  bool is_runnable(const WatchedThread& thread) const;

  // Whether its stack is a fair sample of its CPU time just now.
  bool computes(const WatchedThread& thread);

  // All the CPU time of the thread with this id, read afresh. Nothing if it has ended.
  std::optional<Duration> cpu_time(int kernel_id) const;

  // Whether the kernel could not be asked about some thread.
  bool has_missed() const { return has_missed_; }

 private:
  struct ThreadClock {
    std::unique_ptr<KernelThread> kernel;  // null if it cannot be had
    KernelThread::Turns turns;
    Duration read_at{};
    Duration used_at{};     // when it was last seen to have had CPU time
    Duration starved_at{};  // and to have waited for a CPU
    int unfair_looks = 0;   // in a row
  };

  // False once the thread has ended.
  bool read(ThreadClock& clock) const;

  const KernelThreads& kernel_;
  Duration interval_;
  Duration now_{};
  std::map<int, ThreadClock> clocks_;  // by the kernel's id, which M:N threads share
  bool has_missed_ = false;
};

}  // namespace biopsy::ruby
