#include "heap/queries/summary.h"

#include <algorithm>
#include <tuple>

#include "base/worker.h"

namespace biopsy {
namespace {

constexpr size_t kLookAhead = 64;

std::vector<TypeRow> rows_of(const HeapGraph& graph, const std::vector<TypeTallies>& types,
                             Tally TypeTallies::*which) {
  std::vector<TypeRow> rows;
  for (TypeId type = 0; type < types.size(); ++type) {
    const Tally& tally = types[type].*which;
    if (tally.objects > 0) rows.push_back({graph.type_names()[type], tally});
  }
  std::sort(rows.begin(), rows.end(), [](const TypeRow& a, const TypeRow& b) {
    return std::tie(b.tally.bytes, b.tally.objects, a.type) <
           std::tie(a.tally.bytes, a.tally.objects, b.type);
  });
  return rows;
}

// Where the subtree of `top` starts and ends in the preorder of the whole tree.
std::pair<size_t, size_t> range_of(const DominatorTree& tree, NodeId top) {
  const size_t first = tree.subtree(top).data() - tree.subtree(kNoNode).data();
  return {first, first + tree.retained(top).objects};
}

// An object under another of its type is counted once.
std::vector<Tally> retained_by_type(const HeapGraph& graph, const DominatorTree& tree, NodeId top) {
  const std::span<const NodeId> nodes = tree.subtree(kNoNode);
  std::vector<Tally> retained(graph.type_names().size());
  std::vector<size_t> counted_up_to(retained.size());
  const auto [first, end] = range_of(tree, top);
  for (size_t index = first; index < end; ++index) {
    if (index + kLookAhead < end) graph.prefetch_type(nodes[index + kLookAhead]);
    const TypeId type = graph.type(nodes[index]);
    if (index < counted_up_to[type]) continue;
    retained[type] += tree.retained_at(index);
    counted_up_to[type] = index + tree.retained_at(index).objects;
  }
  return retained;
}

Retainer retainer(const HeapGraph& graph, const DominatorTree& tree, NodeId node) {
  return {graph.address(node), graph.type_name(node), graph.label(node), tree.retained(node), node};
}

SummaryRoot describe_root(const HeapGraph& graph, const DominatorTree& tree, NodeId top) {
  SummaryRoot root{retainer(graph, tree, top)};
  std::vector<NodeId> pending(tree.subtree(top).begin(), tree.subtree(top).end());
  std::vector<bool> seen(graph.object_count());
  for (const NodeId node : pending) seen[node] = true;
  std::vector<TypeTallies> types(graph.type_names().size());
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const NodeId target : graph.references(node)) {
      if (seen[target]) continue;
      seen[target] = true;
      pending.push_back(target);
      types[graph.type(target)].live += {1, graph.bytes(target)};
    }
  }
  for (const TypeTallies& type : types) root.shared += type.live;
  root.shared_by_type = rows_of(graph, types, &TypeTallies::live);
  return root;
}

std::vector<Retainer> top_retainers(const HeapGraph& graph, const DominatorTree& tree, NodeId top,
                                    size_t most) {
  if (most == 0) return {};
  const std::span<const NodeId> nodes = tree.subtree(kNoNode);
  const auto ranks_higher = [&](uint32_t a, uint32_t b) {
    const Tally of_a = tree.retained_at(a);
    const Tally of_b = tree.retained_at(b);
    if (of_a != of_b)
      return std::tie(of_a.bytes, of_a.objects) > std::tie(of_b.bytes, of_b.objects);
    return graph.address(nodes[a]) < graph.address(nodes[b]);
  };
  std::vector<uint32_t> best;  // a binary heap, with the lowest rank in front
  const auto [first, end] = range_of(tree, top);
  for (size_t index = first; index < end; ++index) {
    if (best.size() == most) {
      if (tree.retained_at(index).bytes < tree.retained_at(best.front()).bytes) continue;
      if (!ranks_higher(index, best.front())) continue;
      std::pop_heap(best.begin(), best.end(), ranks_higher);
      best.pop_back();
    }
    best.push_back(index);
    std::push_heap(best.begin(), best.end(), ranks_higher);
  }
  std::sort_heap(best.begin(), best.end(), ranks_higher);

  std::vector<Retainer> retainers;
  retainers.reserve(best.size());
  for (const uint32_t index : best) retainers.push_back(retainer(graph, tree, nodes[index]));
  return retainers;
}

}  // namespace

std::vector<TypeTallies> tally_types(const HeapGraph& graph, const DominatorTree& tree,
                                     NodeId top) {
  std::vector<TypeTallies> types(graph.type_names().size());
  const auto tally_own = [&] {
    for (NodeId node = 0; node < graph.object_count(); ++node) {
      TypeTallies& type = types[graph.type(node)];
      (tree.is_reachable(node) ? type.live : type.unreachable) += {1, graph.bytes(node)};
    }
    if (top == kNoNode) return;
    for (TypeTallies& type : types) type.live = {};
    for (const NodeId node : tree.subtree(top))
      types[graph.type(node)].live += {1, graph.bytes(node)};
  };
  std::vector<Tally> retained;
  run_together([&] { retained = retained_by_type(graph, tree, top); }, tally_own);
  for (TypeId type = 0; type < types.size(); ++type) types[type].retained = retained[type];
  return types;
}

std::vector<NamedTallies> list_types(const HeapGraph& graph, const DominatorTree& tree) {
  const std::vector<TypeTallies> types = tally_types(graph, tree);
  std::vector<NamedTallies> list;
  for (TypeId type = 0; type < types.size(); ++type) {
    if (types[type].live.objects + types[type].unreachable.objects == 0) continue;
    list.push_back({graph.type_names()[type], types[type], type});
  }
  std::sort(list.begin(), list.end(), [](const NamedTallies& a, const NamedTallies& b) {
    return std::tie(b.tallies.live.bytes, b.tallies.live.objects, a.type) <
           std::tie(a.tallies.live.bytes, a.tallies.live.objects, b.type);
  });
  return list;
}

HeapSummary summarize(const HeapGraph& graph, const DominatorTree& tree, size_t most_retainers,
                      NodeId top) {
  const std::vector<TypeTallies> types = tally_types(graph, tree, top);
  HeapSummary summary{
      .reachable = tree.retained(top),
      .roots_are_inferred = graph.roots_are_inferred(),
      .by_type = rows_of(graph, types, &TypeTallies::live),
      .retained_by_type = rows_of(graph, types, &TypeTallies::retained),
      .unreachable_by_type = rows_of(graph, types, &TypeTallies::unreachable),
      .top_retainers = top_retainers(graph, tree, top, most_retainers),
  };
  for (const TypeTallies& type : types) summary.unreachable += type.unreachable;
  if (top != kNoNode) summary.root = describe_root(graph, tree, top);
  return summary;
}

}  // namespace biopsy
