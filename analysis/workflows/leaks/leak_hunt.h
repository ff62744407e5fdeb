#pragma once

#include "findings/leak_hunt.h"
#include "runtime/heap_reader.h"
#include "workflows/context.h"

namespace biopsy {

struct LeakSchedule {
  Duration duration;
  size_t snapshots;
  DumpOptions options;
};

// There are at least kLeastSnapshots, oldest first. `load` gives each with kLeakColumns.
LeakHunt hunt_in_dumps(const std::vector<std::string>& dumps,
                       const std::function<std::shared_ptr<Heap>(const std::string&)>& load,
                       Monitor& monitor);

LeakHunt hunt_in_process(WorkflowContext& context, Target& target, const LeakSchedule& schedule);

}  // namespace biopsy
