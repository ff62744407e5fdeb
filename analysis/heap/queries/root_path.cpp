#include "heap/queries/root_path.h"

#include <algorithm>

namespace biopsy {
namespace {

// A breadth-first walk that remembers how it came to each object.
class Walk {
 public:
  Walk(const HeapGraph& graph, Monitor& monitor) : seen_(graph.object_count()), monitor_(monitor) {}

  void start_at(NodeId node) { add(node); }
  bool has_seen(NodeId node) const { return seen_[node]; }

  // The next object to look at, or kNoNode. What add() gets from then on was reached from it.
  NodeId next() {
    if (taken_ == steps_.size()) return kNoNode;
    if (taken_ % (1 << 16) == 0) monitor_.check();
    return steps_[taken_++];
  }

  void add(NodeId node) {
    if (seen_[node]) return;
    seen_[node] = true;
    steps_.push_back(node);
    earlier_.push_back(taken_);
  }

  // From an object that was seen back to a start.
  std::vector<NodeId> trail_of(NodeId node) && {
    earlier_.seal();
    size_t place = steps_.size();
    while (steps_[place - 1] != node) --place;
    std::vector<NodeId> trail;
    for (; place != 0; place = earlier_[place - 1]) trail.push_back(steps_[place - 1]);
    return trail;
  }

 private:
  std::vector<bool> seen_;
  FlatArray<NodeId> steps_;
  PackedColumn earlier_;  // each step's, counting from 1; 0 for a start
  uint32_t taken_ = 0;
  Monitor& monitor_;
};

RootPath from_roots(const HeapGraph& graph, NodeId goal, bool conservative_too, Monitor& monitor) {
  Walk walk(graph, monitor);
  for (const RootSet& set : graph.root_sets()) {
    if (set.conservative && !conservative_too) continue;
    for (const NodeId node : set.objects) walk.start_at(node);
  }
  while (!walk.has_seen(goal)) {
    const NodeId node = walk.next();
    if (node == kNoNode) return {};
    const std::span<const NodeId> targets = graph.references(node);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (conservative_too || !graph.is_guess(node, i)) walk.add(targets[i]);
    }
  }
  RootPath path{.objects = std::move(walk).trail_of(goal), .conservative = conservative_too};
  for (const RootSet* set : roots_holding(graph, path.objects.back())) {
    if (path.root == nullptr || (path.root->conservative && !set->conservative)) path.root = set;
  }
  return path;
}

RootPath among_garbage(Heap& heap, NodeId start, Monitor& monitor) {
  const DominatorTree& tree = heap.dominators(monitor);
  std::vector<NodeId> garbage;
  for (NodeId node = 0; node < heap.graph().object_count(); ++node) {
    if (!tree.is_reachable(node)) garbage.push_back(node);
  }
  Referrers& referrers = heap.referrers(monitor);
  referrers.look_up(std::move(garbage), monitor);

  Walk walk(heap.graph(), monitor);
  walk.start_at(start);
  NodeId top = start;
  for (NodeId node = walk.next(); node != kNoNode; node = walk.next()) {
    top = node;
    if (referrers.of(node).empty()) break;
    for (const NodeId referrer : referrers.of(node)) walk.add(referrer);
  }
  RootPath path{.objects = std::move(walk).trail_of(top)};
  std::reverse(path.objects.begin(), path.objects.end());
  return path;
}

}  // namespace

RootPath find_root_path(Heap& heap, NodeId node, Monitor& monitor) {
  for (const bool conservative_too : {false, true}) {
    RootPath path = from_roots(heap.graph(), node, conservative_too, monitor);
    if (path.root != nullptr) return path;
  }
  return among_garbage(heap, node, monitor);
}

EdgeNote note_between(const HeapGraph& graph, NodeId holder, NodeId held) {
  EdgeNote note;
  const std::span<const NodeId> targets = graph.references(holder);
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] != held) continue;
    note = graph.edge_note(holder, i);
    if (note.conservative == 0) break;
  }
  return note;
}

std::vector<const RootSet*> roots_holding(const HeapGraph& graph, NodeId node) {
  std::vector<const RootSet*> sets;
  for (const RootSet& set : graph.root_sets()) {
    if (std::count(set.objects.begin(), set.objects.end(), node) > 0) sets.push_back(&set);
  }
  return sets;
}

}  // namespace biopsy
