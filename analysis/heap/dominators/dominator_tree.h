#pragma once

#include <span>
#include <vector>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

struct Tally {
  uint64_t objects = 0;
  uint64_t bytes = 0;

  Tally& operator+=(const Tally& other) {
    objects += other.objects;
    bytes += other.bytes;
    return *this;
  }
  bool operator==(const Tally&) const = default;
};

// An object dominates, or retains, itself and every object that would be freed along with it.
//
// Here kNoNode stands for the top of the tree: the roots together, which retain all that is
// reachable. An unreachable object retains nothing and has no children.
class DominatorTree {
 public:
  // `roots` is graph.roots() for the whole heap; one object gives the tree of all that it reaches.
  DominatorTree(const HeapGraph& graph, std::span<const NodeId> roots, Monitor& monitor);

  bool is_reachable(NodeId node) const { return places_[node] != 0; }

  // The nearest other object that dominates `node`, else kNoNode.
  NodeId dominator(NodeId node) const { return nodes_[parents_[places_[node]]]; }

  Tally retained(NodeId node) const;

  // The objects whose dominator() is `node`, in no special order.
  std::vector<NodeId> children(NodeId node) const;

  // All that `node` retains, in preorder: each object is followed by the rest of its own subtree.
  std::span<const NodeId> subtree(NodeId node) const;

  // retained(subtree(kNoNode)[index]), without the lookup.
  Tally retained_at(size_t index) const { return {objects_[index + 1], bytes_[index + 1]}; }

 private:
  FlatArray<uint32_t> places_;  // by object; the others are by place in preorder, the top being 0
  FlatArray<NodeId> nodes_;
  FlatArray<uint32_t> parents_;
  FlatArray<uint32_t> objects_;
  FlatArray<uint64_t> bytes_;
};

}  // namespace biopsy
