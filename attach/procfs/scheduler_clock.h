#pragma once

#include <map>
#include <optional>

#include "base/duration.h"

namespace biopsy {

// Tells since when a thread has been asleep. The kernel records that on a clock of each processor's
// own, which stands still while the processor is stolen, so the answer is never too early.
class SchedulerClock {
 public:
  // Nothing where the kernel does not tell, or we may not run on that thread's processor.
  std::optional<Clock::time_point> last_ran(int pid, int thread);

 private:
  std::map<int, std::optional<Clock::time_point>> zero_of_;  // by processor
};

}  // namespace biopsy
