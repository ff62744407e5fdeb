#pragma once

#include "crystal/cpu_time/thread_watch.h"
#include "fibers/cpu_time/meter.h"

namespace biopsy::crystal {

// Turns the looks at one thread into a meter's slices. The kernel tells of a wait for a CPU only
// when that is over, so the meter is kept a step behind, and the wait is taken off afterwards.
class ThreadAccount {
 public:
  // What one look may stand for. The rest of a longer gap is charged to nobody.
  static constexpr Duration kLongestGap = std::chrono::milliseconds(4);

  explicit ThreadAccount(UsageMeter::Index thread) : thread_(thread) {}

  // `fiber` is the meter's index of the one that it runs, or else 0.
  void add(UsageMeter& meter, const ThreadSight& sight, UsageMeter::Index fiber, Duration now);

  // After the last look at it.
  void close(UsageMeter& meter);

  Duration waited_for_cpu() const { return waited_; }

 private:
  // Looks in a row that saw the same.
  struct Stretch {
    ThreadSight::Doing doing;
    UsageMeter::Index fiber;
    Duration start;
    Duration end;  // less the gaps
    bool ends_in_gap = false;
  };

  // Hands the open stretch to the meter. The thread's time on a CPU goes up to `until`.
  void settle(UsageMeter& meter, Duration until);

  UsageMeter::Index thread_;
  std::optional<Stretch> open_;
  std::optional<Stretch> settled_;  // the meter knows its start, but not yet its end
  Duration last_look_{};
  Duration waited_{};
};

}  // namespace biopsy::crystal
