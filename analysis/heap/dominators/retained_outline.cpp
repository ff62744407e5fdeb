#include "heap/dominators/retained_outline.h"

#include <algorithm>
#include <map>

namespace biopsy {
namespace {

constexpr uint32_t kLinksBeforeMerging = 3;

// Objects of one type, none of which retains another.
struct Group {
  TypeId type = 0;
  std::vector<uint32_t> members;  // indexes into the tree's preorder
  Tally retained;
};

class Outliner {
 public:
  Outliner(const HeapGraph& graph, const DominatorTree& tree, NodeId top,
           const OutlineLimits& limits)
      : graph_(graph),
        tree_(tree),
        nodes_(tree.subtree(kNoNode)),
        limits_(limits),
        least_bytes_(limits.least_share * static_cast<double>(tree.retained(top).bytes)) {}

  std::vector<OutlineEntry> outline(NodeId top) && {
    if (top != kNoNode) {
      const auto index = static_cast<uint32_t>(tree_.subtree(top).data() - nodes_.data());
      add_entry({graph_.type(top), {index}, tree_.retained(top)}, 0, 1);
      return std::move(entries_);
    }
    entries_.push_back({.retained = tree_.retained(kNoNode)});
    Siblings below;
    for (uint32_t index = 0; index < nodes_.size(); index += tree_.retained_at(index).objects) {
      sort_into(below, index);
    }
    for (const Group& group : rank(below)) add_entry(group, 1, 1);
    add_rest(below, 1);
    return std::move(entries_);
  }

 private:
  struct Siblings {
    std::vector<Group> large;
    std::map<TypeId, Group> small;
    Tally rest;
  };

  bool is_large(const Tally& tally) const {
    return static_cast<double>(tally.bytes) >= least_bytes_;
  }

  void sort_into(Siblings& siblings, uint32_t index) const {
    const Tally retained = tree_.retained_at(index);
    const TypeId type = graph_.type(nodes_[index]);
    const bool alone = !limits_.types_only && is_large(retained);
    Group& group = alone ? siblings.large.emplace_back() : siblings.small[type];
    group.type = type;
    group.members.push_back(index);
    group.retained += retained;
  }

  // For the last depth, where an object counts without what it retains.
  void flatten_into(Siblings& siblings, uint32_t index) const {
    const TypeId type = graph_.type(nodes_[index]);
    Group& group = siblings.small[type];
    group.type = type;
    if (group.members.empty()) group.members.push_back(index);
    group.retained += {1, graph_.bytes(nodes_[index])};
  }

  const std::vector<Group>& rank(Siblings& siblings) const {
    size_t small_types = 0;
    for (const auto& each : siblings.small) small_types += is_large(each.second.retained) ? 0 : 1;
    for (auto& [type, group] : siblings.small) {
      const bool only_itself = group.retained.objects == group.members.size();
      if (is_large(group.retained) || (small_types == 1 && only_itself)) {
        siblings.large.push_back(std::move(group));
      } else {
        siblings.rest += group.retained;
      }
    }
    siblings.small.clear();
    std::stable_sort(
        siblings.large.begin(), siblings.large.end(),
        [](const Group& a, const Group& b) { return a.retained.bytes > b.retained.bytes; });
    return siblings.large;
  }

  void add_rest(const Siblings& siblings, uint32_t depth) {
    if (siblings.rest.objects == 0) return;
    entries_.push_back({depth, kNoNode, siblings.rest, siblings.rest});
  }

  // `links` counts the entries of this type that end here, one below the other.
  void add_entry(const Group& group, uint32_t depth, uint32_t links) {
    OutlineEntry entry{depth, nodes_[group.members.front()], {}, group.retained};
    if (depth == limits_.depth) {
      entry.own = group.retained;
      entries_.push_back(entry);
      return;
    }
    Siblings below;
    for (const uint32_t member : group.members) {
      const uint64_t end = member + tree_.retained_at(member).objects;
      for (uint32_t index = member; index < end;) {
        const NodeId node = nodes_[index];
        if (index == member || (links >= kLinksBeforeMerging && graph_.type(node) == group.type)) {
          entry.own += {1, graph_.bytes(node)};
          ++index;
        } else if (depth + 1 == limits_.depth) {
          flatten_into(below, index++);
        } else {
          sort_into(below, index);
          index += tree_.retained_at(index).objects;
        }
      }
    }
    entries_.push_back(entry);
    for (const Group& child : rank(below)) {
      add_entry(child, depth + 1, child.type == group.type ? links + 1 : 1);
    }
    add_rest(below, depth + 1);
  }

  const HeapGraph& graph_;
  const DominatorTree& tree_;
  std::span<const NodeId> nodes_;
  OutlineLimits limits_;
  double least_bytes_;
  std::vector<OutlineEntry> entries_;
};

}  // namespace

std::vector<OutlineEntry> outline_retained(const HeapGraph& graph, const DominatorTree& tree,
                                           NodeId top, const OutlineLimits& limits) {
  return Outliner(graph, tree, top, limits).outline(top);
}

}  // namespace biopsy
