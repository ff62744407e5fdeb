#include "heap/graph/inferred_roots.h"

#include <algorithm>
#include <numeric>

#include "heap/graph/vocabulary.h"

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

std::vector<NodeId> infer_finalizers(const HeapGraph& graph, std::vector<NodeId> lists) {
  const auto is_block = [&](NodeId node) {
    return graph.type_name(node) == kBlockType || graph.type_name(node) == "Method";
  };
  const auto has_methods = [&](NodeId node) {
    return graph.kind(node) == ObjectKind::kPlain || graph.kind(node) == ObjectKind::kClass;
  };
  // Temporary lists of several plain objects are common among garbage.
  std::erase_if(lists, [&](NodeId list) {
    const std::span<const NodeId> items = graph.references(list);
    return items.empty() || !std::ranges::all_of(items, has_methods) ||
           (items.size() > 1 && std::ranges::none_of(items, is_block));
  });
  if (lists.empty()) return lists;

  std::vector<bool> is_referred(graph.object_count());
  for (const NodeId node : graph.roots()) is_referred[node] = true;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    for (const NodeId target : graph.references(node)) is_referred[target] = true;
  }
  std::erase_if(lists, [&](NodeId list) { return is_referred[list]; });
  return lists;
}

}  // namespace biopsy
