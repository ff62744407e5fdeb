#pragma once

#include <unordered_map>

#include "fibers/snapshot.h"

namespace biopsy {

// Follows the fibers that are in one and the same wait in every one of several looks at a process.
class LastingWaits {
 public:
  void add_look(const FiberSnapshot& snapshot);

  // Gives kBlocksGvl and kBlocked to those of the latest look that have waited for `looks` looks or
  // more, and marks the long waits among the rest.
  void judge(FiberSnapshot& latest, int looks) const;

  // How many would get a verdict if they stayed as they are.
  static uint64_t count_blocked(const FiberSnapshot& snapshot);

 private:
  struct Streak {
    uint64_t wait = 0;  // a digest of it and of its place
    int looks = 0;
    Duration first_cpu_time{};
    Duration last_cpu_time{};
  };

  std::unordered_map<Address, Streak> streaks_;
};

}  // namespace biopsy
