#include "heap/graph/inferred_roots.h"

#include <numeric>

namespace biopsy {
namespace {

// The candidates that no later candidate leads to, last first.
std::vector<NodeId> sift(const HeapGraph& graph, const std::vector<NodeId>& candidates) {
  std::vector<bool> seen(graph.object_count());
  std::vector<NodeId> kept;
  std::vector<NodeId> pending;
  const auto visit = [&](NodeId node) {
    if (!seen[node]) pending.push_back(node);
    seen[node] = true;
  };
  for (auto candidate = candidates.rbegin(); candidate != candidates.rend(); ++candidate) {
    if (!seen[*candidate]) kept.push_back(*candidate);
    visit(*candidate);
    while (!pending.empty()) {
      const NodeId node = pending.back();
      pending.pop_back();
      for (const NodeId target : graph.references(node)) visit(target);
    }
  }
  return kept;
}

}  // namespace

std::vector<NodeId> infer_roots(const HeapGraph& graph) {
  std::vector<NodeId> all(graph.object_count());
  std::iota(all.begin(), all.end(), 0);
  return sift(graph, sift(graph, all));
}

}  // namespace biopsy
