#include "heap/queries/summary.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/worker.h"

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

// Where the subtree of `top` starts and ends in the preorder of the whole tree.
std::pair<size_t, size_t> range_of(const DominatorTree& tree, NodeId top) {
  const size_t first = tree.subtree(top).data() - tree.subtree(kNoNode).data();
  return {first, first + tree.retained(top).objects};
}

// What each type retains in a part of the preorder, where `first` is the start of the whole. An
// object under another of its type is counted once.
void tally_retained(const HeapGraph& graph, const DominatorTree& tree, size_t first, size_t from,
                    size_t to, std::vector<TypeTallies>& types) {
  const std::span<const NodeId> nodes = tree.subtree(kNoNode);
  std::vector<size_t> counted_up_to(types.size());
  for (size_t index = first; index < from;) {
    const size_t end = index + tree.objects_at(index);
    if (end > from) {
      size_t& counted = counted_up_to[graph.type(nodes[index])];
      counted = std::max(counted, end);
    }
    index = end > from ? index + 1 : end;
  }
  constexpr size_t kRun = 1024;
  std::vector<uint64_t> objects(kRun);
  std::vector<uint64_t> before(kRun + 1);
  std::vector<TypeId> type_ids(kRun);
  for (; from < to; from += kRun) {
    const size_t count = std::min(kRun, to - from);
    tree.objects_at(from, std::span(objects).first(count));
    tree.bytes_before(from, std::span(before).first(count + 1));
    for (size_t i = 0; i < count; ++i) type_ids[i] = graph.type(nodes[from + i]);
    for (size_t i = 0; i < count; ++i) {
      TypeTallies& type = types[type_ids[i]];
      type.live += {1, before[i + 1] - before[i]};
      size_t& counted = counted_up_to[type_ids[i]];
      if (from + i < counted) continue;
      const size_t end = i + objects[i];
      counted = from + end;
      const uint64_t after = end <= count ? before[end] : tree.bytes_before(from + end);
      type.retained += {objects[i], after - before[i]};
    }
  }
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
  uint64_t least_bytes = 0;
  const auto [first, end] = range_of(tree, top);
  for (size_t index = first; index < end; ++index) {
    if (best.size() == most) {
      if (const Tally all = tree.retained_at(index); all.bytes < least_bytes) {
        index += all.objects - 1;  // nothing under it retains more
        continue;
      }
      if (!ranks_higher(index, best.front())) continue;
      std::pop_heap(best.begin(), best.end(), ranks_higher);
      best.pop_back();
    }
    best.push_back(index);
    std::push_heap(best.begin(), best.end(), ranks_higher);
    least_bytes = tree.retained_at(best.front()).bytes;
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
  std::vector<TypeTallies> later(types.size());
  const auto [first, end] = range_of(tree, top);
  const size_t middle = std::midpoint(first, end);
  run_together(
      [&, first = first] {
        tally_retained(graph, tree, first, first, middle, types);
        for (NodeId node = 0; node < graph.object_count(); ++node) {
          if (!tree.is_reachable(node))
            types[graph.type(node)].unreachable += {1, graph.bytes(node)};
        }
      },
      [&, first = first, end = end] { tally_retained(graph, tree, first, middle, end, later); });
  for (TypeId type = 0; type < types.size(); ++type) {
    types[type].live += later[type].live;
    types[type].retained += later[type].retained;
  }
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
