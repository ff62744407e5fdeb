#pragma once

#include <map>

#include "findings/leak_hunt.h"
#include "runtime/heap_reader.h"
#include "workflows/context.h"
#include "workflows/process_tree/turns.h"

namespace biopsy {

struct LeakSchedule {
  Duration duration;
  size_t snapshots;
  DumpOptions options;
  bool with_values = false;
};

// There are at least kLeastSnapshots, oldest first. `load` gives each with kLeakColumns.
LeakHunt hunt_in_dumps(const std::vector<std::string>& dumps,
                       const std::function<std::shared_ptr<Heap>(const std::string&)>& load,
                       Monitor& monitor);

// One for each process that has not failed.
std::map<const Target*, LeakHunt> hunt_in_processes(WorkflowContext& context, Turns& turns,
                                                    const LeakSchedule& schedule);

}  // namespace biopsy
