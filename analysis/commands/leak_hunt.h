#pragma once

#include "commands/invocation.h"
#include "report/heap_leaks_report.h"

namespace biopsy {

struct LeakSchedule {
  Duration duration;
  size_t snapshots;
};

// In the dumps that the operands name, of which there are at least kLeastSnapshots.
LeakHunt hunt_in_dumps(Invocation& invocation);

LeakHunt hunt_in_process(Invocation& invocation, Target& target, const LeakSchedule& schedule);

}  // namespace biopsy
