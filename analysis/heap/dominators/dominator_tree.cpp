#include "heap/dominators/dominator_tree.h"

#include <algorithm>

#include "base/worker.h"
#include "heap/dominators/immediate_dominators.h"

namespace biopsy {
namespace {

constexpr size_t kShortRun = 64;
constexpr size_t kLongRun = kShortRun * kShortRun;
constexpr size_t kLookAhead = 48;

}  // namespace

// Small numbers that are set in any order, each once, and then read in order.
class DominatorTree::Counts {
 public:
  explicit Counts(size_t size) : small_(size) {}

  void set(uint32_t index, uint32_t count) {
    small_[index] = std::min(count, kLarge);
    if (count >= kLarge) large_.push_back(uint64_t{index} << 32 | count);
  }

  void for_each(auto visit) {
    std::sort(large_.begin(), large_.end());
    const uint64_t* large = large_.begin();
    for (size_t index = 0; index < small_.size(); ++index) {
      visit(index, small_[index] == kLarge ? static_cast<uint32_t>(*large++) : small_[index]);
    }
  }

 private:
  static constexpr uint32_t kLarge = UINT8_MAX;

  FlatArray<uint8_t> small_;
  FlatArray<uint64_t> large_;
};

DominatorTree::DominatorTree(const HeapGraph& graph, std::span<const NodeId> roots,
                             Monitor& monitor) {
  ImmediateDominators found = find_immediate_dominators(graph, roots, monitor);
  const size_t count = found.nodes.size();

  FlatArray<uint32_t> spans(count);
  for (size_t number = count - 1; number > 0; --number) {
    spans[found.dominators[number]] += ++spans[number];
  }
  Counts objects(count);
  objects.set(0, spans[0]);

  // Once an object is placed, its two entries become its place and that of its next child.
  FlatArray<uint32_t>& placed = found.dominators;
  FlatArray<uint32_t>& next_child = spans;
  next_child[0] = 1;
  for (size_t number = 1; number < count; ++number) {
    const uint32_t dominator = found.dominators[number];
    const uint32_t place = next_child[dominator];
    next_child[dominator] += spans[number];
    objects.set(place, spans[number]);
    placed[number] = place;
    next_child[number] = place + 1;
  }
  monitor.check();

  nodes_ = std::move(spans);
  const auto place_nodes = [&](size_t from, size_t to) {
    for (size_t number = from; number < to; ++number) nodes_[placed[number]] = found.nodes[number];
  };
  run_together([&] { place_nodes(0, count / 2); }, [&] { place_nodes(count / 2, count); });
  found = {};

  const auto sum_bytes = [&] {
    uint64_t sum = 0;
    bytes_up_to_.push_back(sum);
    for (size_t place = 1; place < count; ++place) {
      if (place + kLookAhead < count) graph.prefetch_bytes(nodes_[place + kLookAhead]);
      bytes_up_to_.push_back(sum += graph.bytes(nodes_[place]));
    }
    bytes_up_to_.seal();
  };
  run_together(sum_bytes, [&] {
    places_.grow_to(graph.object_count());
    for (size_t place = 1; place < count; ++place) {
      if (place + kLookAhead < count) __builtin_prefetch(&places_[nodes_[place + kLookAhead]]);
      places_[nodes_[place]] = place;
    }
    describe_places(std::move(objects));
  });
}

void DominatorTree::describe_places(Counts objects) {
  long_reaches_.grow_to(nodes_.size() / kLongRun + 1);
  uint32_t reach = 0;
  objects.for_each([&](uint32_t place, uint32_t count) {
    objects_.push_back(count);
    reach = std::max(reach, place + count);
    if (place % kShortRun != kShortRun - 1) return;
    long_reaches_[place / kLongRun] = std::max(long_reaches_[place / kLongRun], reach);
    short_reaches_.push_back(std::exchange(reach, 0));
  });
  objects_.seal();
}

// The nearest earlier object whose subtree reaches past this one.
NodeId DominatorTree::dominator(NodeId node) const {
  const size_t place = places_[node];
  for (size_t end = place; end > 1;) {
    if (end % kLongRun == 0 && long_reaches_[end / kLongRun - 1] <= place) {
      end -= kLongRun;
    } else if (end % kShortRun == 0 && short_reaches_[end / kShortRun - 1] <= place) {
      end -= kShortRun;
    } else if (--end; end + objects_[end] > place) {
      return nodes_[end];
    }
  }
  return kNoNode;
}

Tally DominatorTree::retained(NodeId node) const {
  if (node == kNoNode) return {objects_[0], bytes_up_to_[objects_[0]]};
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
