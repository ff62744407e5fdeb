#pragma once

#include <vector>

#include "heap/graph/graph.h"

namespace biopsy {

// The fewest objects from which all can be reached: those without referrers, and one of each cycle
// that nothing outside it refers to.
std::vector<NodeId> infer_roots(const HeapGraph& graph);

// Those of the runtime's hidden `lists` that nothing refers to, and that hold only what can be
// called.
std::vector<NodeId> infer_finalizers(const HeapGraph& graph, std::vector<NodeId> lists);

}  // namespace biopsy
