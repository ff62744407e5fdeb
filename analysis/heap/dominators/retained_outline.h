#pragma once

#include <vector>

#include "heap/dominators/dominator_tree.h"

namespace biopsy {

// One object of a dominator tree, or several that were merged.
struct OutlineEntry {
  uint32_t depth = 0;
  NodeId example = kNoNode;  // one of the objects; kNoNode where they are of several types
  Tally own;                 // the objects that this entry stands for
  Tally retained;            // those, and the entries below
};

struct OutlineLimits {
  double least_share = 0;   // of the whole, for an object or a merged type to get its own entry
  bool types_only = false;  // merge siblings of one type, however large
  uint32_t depth = 40;      // at least 2
};

// The dominator tree under `top`, small enough to draw, in preorder with the largest first. Every
// object is in exactly one entry:
//
// - small siblings of one type are merged, and so is what they retain, level by level;
// - what is still small is merged into one entry of several types;
// - a chain of one type, such as a linked list, is merged from its third link on;
// - at the last depth, all that is left is listed by type.
std::vector<OutlineEntry> outline_retained(const HeapGraph& graph, const DominatorTree& tree,
                                           NodeId top, const OutlineLimits& limits);

}  // namespace biopsy
