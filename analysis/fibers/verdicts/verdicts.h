#pragma once

#include <unordered_map>

#include "fibers/snapshot.h"

namespace biopsy {

// Finds the cycles of waits that nothing can end, and marks the fibers in them.
void find_deadlocks(FiberSnapshot& snapshot);

// The innermost frame of the user's own code, or null.
const Frame* innermost_user_frame(const Stack& stack);

// Follows the fibers that are busy in every one of several looks at a process.
class BusyFibers {
 public:
  static constexpr int kLeastLooks = 8;

  void add_look(const FiberSnapshot& snapshot);

  // Marks those of the latest look that have been spinning or hogging for `looks` looks or more.
  void judge(FiberSnapshot& latest, int looks) const;

  // Whether more looks could give a verdict that began with the first of these.
  bool was_any_busy_in(int looks) const;

 private:
  // An unbroken run of looks in which a fiber was running or runnable.
  struct Streak {
    int looks = 0;
    int yielding_looks = 0;
    int hogging_looks = 0;  // the latest ones, on one job
    std::optional<Frame> yield_place;
    std::optional<Frame> other_place;
    bool has_moved = false;
    uint64_t job = 0;
  };

  std::unordered_map<Address, Streak> streaks_;
  std::map<Address, Backlog> backlogs_;
};

}  // namespace biopsy
