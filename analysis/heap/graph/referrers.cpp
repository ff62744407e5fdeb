#include "heap/graph/referrers.h"

#include <algorithm>
#include <numeric>

namespace biopsy {
namespace {

// After so many passes over the graph, the next one takes all its objects.
constexpr size_t kMostBatches = 32;

// Calls visit(source, the target's rank in `targets`).
void for_each_distinct_edge(const HeapGraph& graph, const BitSet& targets, size_t target_count,
                            Monitor& monitor, auto visit) {
  FlatArray<NodeId> last_source_plus_one(target_count);
  for_each_reference_to(graph, targets, monitor, [&](NodeId source, size_t index) {
    const uint32_t rank = targets.rank(graph.references(source)[index]);
    if (std::exchange(last_source_plus_one[rank], source + 1) != source + 1) visit(source, rank);
  });
}

}  // namespace

std::span<const NodeId> Referrers::of(NodeId node) {
  for (Monitor silent;; look_up({node}, silent)) {
    if (const auto sources = known(node)) return *sources;
  }
}

void Referrers::look_up(std::vector<NodeId> nodes, Monitor& monitor) {
  std::erase_if(nodes, [&](NodeId node) { return known(node).has_value(); });
  if (nodes.empty()) return;
  if (batches_.size() < kMostBatches) {
    std::sort(nodes.begin(), nodes.end());
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  } else {
    nodes.resize(graph_.object_count());
    std::iota(nodes.begin(), nodes.end(), 0);
  }
  BitSet targets(graph_.object_count());
  for (const NodeId node : nodes) targets.insert(node);
  const size_t count = targets.count();

  FlatArray<uint32_t> starts(count + 2);  // each moves down by one as its sources are filled in
  for_each_distinct_edge(graph_, targets, count, monitor,
                         [&](NodeId, uint32_t rank) { ++starts[rank + 2]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  FlatArray<NodeId> sources(starts[count + 1]);
  for_each_distinct_edge(graph_, targets, count, monitor, [&](NodeId source, uint32_t rank) {
    sources[starts[rank + 1]++] = source;
  });
  batches_.push_back({std::move(nodes), std::move(starts), std::move(sources)});
}

std::optional<std::span<const NodeId>> Referrers::known(NodeId node) const {
  for (auto batch = batches_.rbegin(); batch != batches_.rend(); ++batch) {
    const auto found = std::ranges::lower_bound(batch->targets, node);
    if (found == batch->targets.end() || *found != node) continue;
    const size_t rank = found - batch->targets.begin();
    return batch->sources.slice(batch->starts[rank], batch->starts[rank + 1]);
  }
  return std::nullopt;
}

}  // namespace biopsy
