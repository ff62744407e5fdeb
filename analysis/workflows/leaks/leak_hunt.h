#pragma once

#include "commands/cli/invocation.h"
#include "report/growth/leaks_report.h"

namespace biopsy {

struct LeakSchedule {
  Duration duration;
  size_t snapshots;
};

// In the dumps that the operands name, of which there are at least kLeastSnapshots.
LeakHunt hunt_in_dumps(Invocation& invocation);

LeakHunt hunt_in_process(Invocation& invocation, Target& target, const LeakSchedule& schedule);

}  // namespace biopsy
