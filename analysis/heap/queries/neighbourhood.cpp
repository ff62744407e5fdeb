#include "heap/queries/neighbourhood.h"

#include <algorithm>
#include <set>

#include "heap/queries/search.h"

namespace biopsy {
namespace {

enum class Direction : bool { kUp, kDown };

class Collector {
 public:
  Collector(Heap& heap, size_t most_objects, Monitor& monitor)
      : graph_(heap.graph()),
        tree_(heap.dominators(monitor)),
        referrers_(heap.referrers(monitor)),
        monitor_(monitor),
        most_objects_(most_objects),
        is_member_(graph_.object_count()) {}

  // Whether it is a member now.
  bool admit(NodeId node) {
    if (!is_member_[node] && members_.size() < most_objects_) {
      is_member_[node] = true;
      members_.push_back(node);
    }
    return is_member_[node];
  }

  // One step further from `frontier`. No object gets more than a share of the room, or one large
  // array would be the whole picture.
  std::vector<NodeId> step(const std::vector<NodeId>& frontier, Direction direction,
                           std::set<NodeId>& visited) {
    const size_t share = std::max<size_t>(1, most_objects_ / 4);
    if (direction == Direction::kUp) referrers_.look_up(frontier, monitor_);
    std::vector<NodeId> reached;
    for (const NodeId node : frontier) {
      std::vector<NodeId> around = neighbours(node, direction);
      put_largest_first(around, share, graph_, tree_);
      around.resize(std::min(share, around.size()));
      for (const NodeId each : around) {
        if (admit(each) && visited.insert(each).second) reached.push_back(each);
      }
    }
    return reached;
  }

  Neighbourhood finish(const RootPath& path) const {
    std::set<std::pair<NodeId, NodeId>> path_references;
    for (size_t i = 1; i < std::min(path.objects.size(), members_.size()); ++i) {
      path_references.emplace(path.objects[i], path.objects[i - 1]);
    }
    referrers_.look_up(members_, monitor_);
    Neighbourhood result;
    for (const NodeId node : members_) {
      result.members.push_back(
          {node, count_outside(node, Direction::kUp), count_outside(node, Direction::kDown)});
      std::set<NodeId> drawn;
      for (const NodeId target : graph_.references(node)) {
        if (!is_member_[target] || !drawn.insert(target).second) continue;
        result.references.push_back({node, target, note_between(graph_, node, target),
                                     path_references.contains({node, target})});
      }
      if (graph_.roots_are_inferred()) continue;
      for (const RootSet* set : roots_holding(graph_, node)) {
        result.roots.push_back({set, node, set == path.root && node == path.objects.back()});
      }
    }
    return result;
  }

 private:
  std::vector<NodeId> neighbours(NodeId node, Direction direction) const {
    monitor_.check();
    if (direction == Direction::kUp)
      return {referrers_.of(node).begin(), referrers_.of(node).end()};
    std::vector<NodeId> found;
    const std::span<const NodeId> targets = graph_.references(node);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (graph_.edge_name(graph_.edge_note(node, i)) != "class") found.push_back(targets[i]);
    }
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  uint64_t count_outside(NodeId node, Direction direction) const {
    const std::vector<NodeId> around = neighbours(node, direction);
    return std::count_if(around.begin(), around.end(), [&](NodeId it) { return !is_member_[it]; });
  }

  const HeapGraph& graph_;
  const DominatorTree& tree_;
  Referrers& referrers_;
  Monitor& monitor_;
  size_t most_objects_;
  std::vector<bool> is_member_;
  std::vector<NodeId> members_;
};

}  // namespace

Neighbourhood find_neighbourhood(Heap& heap, NodeId centre, size_t depth, size_t most_objects,
                                 Monitor& monitor) {
  Collector collector(heap, std::max<size_t>(1, most_objects), monitor);
  const RootPath path = find_root_path(heap, centre, monitor);
  // The chain through a linked list could take all the room.
  const size_t chain = std::min(path.objects.size(), most_objects / 2 + 1);
  for (size_t i = 0; i < chain; ++i) collector.admit(path.objects[i]);

  std::vector<NodeId> above{centre};
  std::vector<NodeId> below{centre};
  std::set<NodeId> visited_above{centre};
  std::set<NodeId> visited_below{centre};
  for (size_t level = 0; level < depth && !(above.empty() && below.empty()); ++level) {
    above = collector.step(above, Direction::kUp, visited_above);
    below = collector.step(below, Direction::kDown, visited_below);
  }
  return collector.finish(path);
}

}  // namespace biopsy
