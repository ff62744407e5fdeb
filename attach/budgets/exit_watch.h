#pragma once

#include "attach/budgets/cgroups.h"
#include "base/duration.h"
#include "base/limit.h"

namespace biopsy {

// Tells how a process that is not our child has ended.
class ExitWatch {
 public:
  // `groups` are its own, of the controller "memory", and must outlive this.
  ExitWatch(int pid, const Cgroups& groups);

  // To be called while it lives, so that earlier kills are not taken for its own.
  void look();

  Ending ending();

 private:
  struct Counter {
    uint64_t kills = 0;
    std::optional<Clock::time_point> rose_at;
  };

  std::optional<int> wait_status() const;
  void count_kills();

  int pid_;
  const Cgroups& groups_;
  Descriptor process_;
  std::string start_time_;
  Counter in_cgroup_, on_machine_;
  Clock::time_point last_look_ = Clock::now();
};

}  // namespace biopsy
