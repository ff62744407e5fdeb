#pragma once

#include <map>

#include "ruby/cpu_time/thread_watcher.h"

namespace biopsy::ruby {

// Tells C code that computes without the GVL from C code that is blocked, which look the same in
// Ruby's memory. The processor time that the kernel has counted for a thread, less the time for
// which it held the GVL, is paid out to it while it is awake outside the GVL.
class NativeWork {
 public:
  explicit NativeWork(const Target& target) : target_(target) {}

  // Once a look. It reads one thread's time at most, and the state of those that are owed some.
  void update(const std::map<Address, WatchedThread>& threads, Duration now, Duration elapsed);

  // Nobody looked for so long, so whatever time was used then may have been used with the GVL.
  void skip(Duration gap);

  bool computes(const WatchedThread& thread) const;

  // Whether the kernel could not be asked about some thread that was outside the GVL.
  bool has_missed() const { return has_missed_; }

 private:
  struct Account {
    int kernel_id = 0;
    Descriptor statistics;
    Descriptor status;  // opened once there is something to pay
    std::optional<Duration> used;
    Duration asked_at{};
    Duration unseen{};  // since then
    uint64_t fiber_number = 0;
    bool has_switched = false;  // since then
    Duration balance{};
    Duration seen_at{};
    bool was_charged = false;
    bool computes = false;
  };

  Descriptor open_task_file(int kernel_id, const char* name) const;
  bool is_awake(Account& account) const;
  void ask_kernel(Account& account, Duration now);

  const Target& target_;
  std::map<uint64_t, Account> accounts_;  // by the thread's number
  bool has_missed_ = false;
};

}  // namespace biopsy::ruby
