#pragma once

#include <span>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

// Both arrays are indexed by the order of a depth-first search. Number 0 stands for the roots
// together, and a dominator's number is lower than those of the objects it dominates.
struct ImmediateDominators {
  FlatArray<NodeId> nodes;
  FlatArray<uint32_t> dominators;
};

// O(edges × log objects) at worst, without recursion.
ImmediateDominators find_immediate_dominators(const HeapGraph& graph, std::span<const NodeId> roots,
                                              Monitor& monitor);

}  // namespace biopsy
