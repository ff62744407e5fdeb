#pragma once

#include <vector>

#include "heap/heap.h"

namespace biopsy {

// Why an object is alive.
struct RootPath {
  std::vector<NodeId> objects;    // the object first; each is held by the next
  const RootSet* root = nullptr;  // holds the last; null if the object is unreachable
  bool conservative = false;      // every chain relies on a word that only looks like a pointer
};

// The shortest chain without a conservative root or reference, or else the shortest of all. For an
// unreachable object, the chain from the nearest object that has no referrer, or from the farthest
// one if all of them lie on or under cycles.
RootPath find_root_path(Heap& heap, NodeId node, Monitor& monitor);

// The note on the reference from `holder` to `held`; of several, one that is not conservative.
EdgeNote note_between(const HeapGraph& graph, NodeId holder, NodeId held);

// The root sets that hold `node` themselves.
std::vector<const RootSet*> roots_holding(const HeapGraph& graph, NodeId node);

}  // namespace biopsy
