#include "heap/summary.h"

#include <algorithm>
#include <tuple>

namespace biopsy {
namespace {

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

std::vector<Retainer> top_retainers(const HeapGraph& graph, const DominatorTree& tree,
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
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    if (best.size() == most) {
      if (!ranks_higher(index, best.front())) continue;
      std::pop_heap(best.begin(), best.end(), ranks_higher);
      best.pop_back();
    }
    best.push_back(index);
    std::push_heap(best.begin(), best.end(), ranks_higher);
  }
  std::sort_heap(best.begin(), best.end(), ranks_higher);

  std::vector<Retainer> retainers;
  for (const uint32_t index : best) {
    const NodeId node = nodes[index];
    retainers.push_back(
        {graph.address(node), graph.type_name(node), graph.label(node), tree.retained_at(index)});
  }
  return retainers;
}

}  // namespace

std::vector<TypeTallies> tally_types(const HeapGraph& graph, const DominatorTree& tree) {
  std::vector<TypeTallies> types(graph.type_names().size());
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    TypeTallies& type = types[graph.type(node)];
    (tree.is_reachable(node) ? type.live : type.unreachable) += {1, graph.bytes(node)};
  }
  const std::span<const NodeId> nodes = tree.subtree(kNoNode);
  std::vector<size_t> counted_up_to(types.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    const TypeId type = graph.type(nodes[index]);
    if (index < counted_up_to[type]) continue;
    types[type].retained += tree.retained_at(index);
    counted_up_to[type] = index + tree.retained_at(index).objects;
  }
  return types;
}

HeapSummary summarize(const HeapGraph& graph, const DominatorTree& tree, size_t most_retainers) {
  const std::vector<TypeTallies> types = tally_types(graph, tree);
  HeapSummary summary{
      .reachable = tree.retained(kNoNode),
      .roots_are_inferred = graph.roots_are_inferred(),
      .by_type = rows_of(graph, types, &TypeTallies::live),
      .retained_by_type = rows_of(graph, types, &TypeTallies::retained),
      .unreachable_by_type = rows_of(graph, types, &TypeTallies::unreachable),
      .top_retainers = top_retainers(graph, tree, most_retainers),
  };
  for (const TypeTallies& type : types) summary.unreachable += type.unreachable;
  return summary;
}

}  // namespace biopsy
