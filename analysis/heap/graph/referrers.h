#pragma once

#include <span>
#include <vector>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

// Calls visit(holder, index) for each references(holder)[index] that is one of `targets`, in order.
// Several times quicker than a loop over the objects.
void for_each_reference_to(const HeapGraph& graph, const BitSet& targets, Monitor& monitor,
                           auto visit) {
  constexpr NodeId kStride = 64;
  const std::span<const NodeId> edges = graph.all_references();
  NodeId holder = 0;
  for (size_t from = 0, to = 0; from < edges.size(); from = to) {
    monitor.check();
    to = std::min(from + (1 << 18), edges.size());
    for (size_t edge = from; edge < to; ++edge) {
      if (!targets.contains(edges[edge])) [[likely]]
        continue;
      while (graph.object_count() - holder > kStride &&
             graph.first_reference(holder + kStride) <= edge) {
        holder += kStride;
      }
      while (graph.first_reference(holder + 1) <= edge) ++holder;
      visit(holder, edge - graph.first_reference(holder));
    }
  }
}

// A graph's references, backwards. Roots are not among them. An index of all would be half as large
// as the graph, so it holds only what was asked for.
class Referrers {
 public:
  explicit Referrers(const HeapGraph& graph) : graph_(graph) {}

  // In ascending order, each once. Lasts as long as this.
  std::span<const NodeId> of(NodeId node);

  // Does the work of of() for many objects, in the time of one.
  void look_up(std::vector<NodeId> nodes, Monitor& monitor);

 private:
  struct Batch {
    std::vector<NodeId> targets;  // sorted
    FlatArray<uint32_t> starts;
    FlatArray<NodeId> sources;
  };

  std::optional<std::span<const NodeId>> known(NodeId node) const;

  const HeapGraph& graph_;
  std::vector<Batch> batches_;
};

}  // namespace biopsy
