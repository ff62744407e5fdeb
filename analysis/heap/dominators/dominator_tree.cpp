#include "heap/dominators/dominator_tree.h"

#include "base/worker.h"
#include "heap/dominators/immediate_dominators.h"

namespace biopsy {

DominatorTree::DominatorTree(const HeapGraph& graph, std::span<const NodeId> roots,
                             Monitor& monitor) {
  ImmediateDominators found = find_immediate_dominators(graph, roots, monitor);
  const size_t count = found.nodes.size();

  FlatArray<uint32_t> spans(count);
  for (size_t number = count - 1; number > 0; --number) {
    spans[found.dominators[number]] += ++spans[number];
  }
  nodes_.grow_to(count);
  parents_.grow_to(count);
  objects_.grow_to(count);
  nodes_[0] = kNoNode;
  objects_[0] = spans[0];

  // Once an object is placed, its two entries become its place and that of its next child.
  FlatArray<uint32_t>& placed = found.dominators;
  FlatArray<uint32_t>& next_child = spans;
  next_child[0] = 1;
  for (size_t number = 1; number < count; ++number) {
    const uint32_t dominator = found.dominators[number];
    const uint32_t place = next_child[dominator];
    next_child[dominator] += spans[number];
    nodes_[place] = found.nodes[number];
    parents_[place] = placed[dominator];
    objects_[place] = spans[number];
    placed[number] = place;
    next_child[number] = place + 1;
  }
  spans.release();
  found = {};
  monitor.check();

  constexpr size_t kLookAhead = 48;
  places_.grow_to(graph.object_count());
  bytes_.grow_to(count);
  const auto sum_bytes = [&] {
    for (size_t place = count - 1; place > 0; --place) {
      if (place > kLookAhead) graph.prefetch_bytes(nodes_[place - kLookAhead]);
      bytes_[place] += graph.bytes(nodes_[place]);
      bytes_[parents_[place]] += bytes_[place];
    }
  };
  run_together(sum_bytes, [&] {
    for (size_t place = 1; place < count; ++place) {
      if (place + kLookAhead < count) __builtin_prefetch(&places_[nodes_[place + kLookAhead]]);
      places_[nodes_[place]] = place;
    }
  });
}

Tally DominatorTree::retained(NodeId node) const {
  if (node == kNoNode) return {objects_[0], bytes_[0]};
  return is_reachable(node) ? retained_at(places_[node] - 1) : Tally();
}

std::span<const NodeId> DominatorTree::subtree(NodeId node) const {
  const size_t place = node == kNoNode ? 1 : places_[node];
  return nodes_.slice(place, place + retained(node).objects);
}

std::vector<NodeId> DominatorTree::children(NodeId node) const {
  const std::span<const NodeId> below = subtree(node);
  std::vector<NodeId> found;
  for (size_t i = node == kNoNode ? 0 : 1; i < below.size(); i += objects_[places_[below[i]]]) {
    found.push_back(below[i]);
  }
  return found;
}

}  // namespace biopsy
