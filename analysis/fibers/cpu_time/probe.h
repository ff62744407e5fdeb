#pragma once

#include "base/monitor.h"
#include "fibers/cpu_time/meter.h"

namespace biopsy {

// Tells a meter what the threads of a running process do, by its events or by looking.
class UsageProbe {
 public:
  virtual ~UsageProbe() = default;

  // Called about 1,000 times a second on a sampler's thread. `now` counts from the start.
  virtual void look(UsageMeter& meter, Duration now) = 0;

  // Called once the run has ended, also by the target's exit. Leaves the target as it was, and
  // finishes the meter, with the method, names and spawn sites filled in.
  virtual Usage finish(UsageMeter& meter, Duration now, Monitor& monitor) = 0;
};

}  // namespace biopsy
