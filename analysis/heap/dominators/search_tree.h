#pragma once

#include <span>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

// A depth-first search from the roots, which numbers objects from 1 as it comes to them. Number 0
// stands for the roots together.
//
// Most objects have one reference to them, so their parent is their dominator. The others, and the
// roots, are *joins*, which have a numbering of their own in the same order. Join 0 is number 0.
struct SearchTree {
  struct Join {
    uint32_t number;
    uint32_t above;       // the nearest join among its ancestors
    uint32_t semi;        // the earliest number at which a path to it leaves its ancestors
    uint32_t back_edges;  // how many lead to it
  };

  // To a join, from a later one or from an object whose nearest join that is.
  struct BackEdges {
    PackedColumn sources;
    FlatArray<uint32_t> targets;
  };

  FlatArray<NodeId> nodes;      // by number
  FlatArray<uint32_t> parents;  // by number
  FlatArray<Join> joins;
  BackEdges back_edges;
};

// A join's `semi` counts only paths that pass through no later join.
SearchTree search_depth_first(const HeapGraph& graph, std::span<const NodeId> roots,
                              Monitor& monitor);

}  // namespace biopsy
