#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/duration.h"

namespace biopsy {

// What the scheduler has noted of a thread.
struct SchedulerRecord {
  Duration last_counted{};  // when it was last seen on a processor, on that processor's clock
  uint64_t departures = 0;  // from one
};

// `folder` is the thread's in /proc. Nothing where the kernel does not tell.
std::optional<SchedulerRecord> read_scheduler_record(const std::string& folder);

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
