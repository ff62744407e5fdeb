#pragma once

#include <optional>

#include "base/io/sink.h"
#include "heap/heap.h"
#include "report/flames/flame_graph.h"

namespace biopsy {

// The part of a heap to export: all that `top` retains, or with kNoNode all that is reachable.
struct RetainedHeap {
  const HeapGraph& graph;
  const DominatorTree& tree;
  NodeId top = kNoNode;
  Heap* named = nullptr;  // the heap of that graph, if objects are to go by their variables
};

struct DrawingOptions {
  std::optional<double> least_share;  // each format has its default
  bool types_only = false;            // no addresses and no content
};

FlameGraph retained_flames(const RetainedHeap& heap, const DrawingOptions& options);

// The dominator tree as a flame graph (SVG or HTML), folded stacks or DOT.
void write_retained_tree(const RetainedHeap& heap, const DrawingOptions& options, Format format,
                         Sink& out);

// Every object and reference, for the Memory panel of Chrome's DevTools.
void write_heap_snapshot(const RetainedHeap& heap, Sink& out);

}  // namespace biopsy
