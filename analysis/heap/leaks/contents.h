#pragma once

#include "heap/leaks/leaks.h"

namespace biopsy {

// Some of the objects that come with a suspect's newest entries. It leaves out the types of which
// there are too few for each entry to have its own.
std::vector<NodeId> typical_objects(const HeapGraph& graph, const LeakSuspect& suspect);

// Sets the suspect's kind, and what it says of blocks. `graph` is the last snapshot.
void describe_contents(const HeapGraph& graph, LeakSuspect& suspect);

}  // namespace biopsy
