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
  NodeId dominator(NodeId node) const;

  Tally retained(NodeId node) const;

  // The objects whose dominator() is `node`, in no special order.
  std::vector<NodeId> children(NodeId node) const;

  // All that `node` retains, in preorder: each object is followed by the rest of its own subtree.
  std::span<const NodeId> subtree(NodeId node) const;

  // retained(subtree(kNoNode)[index]), without the lookup.
  Tally retained_at(size_t index) const {
    const uint64_t objects = objects_at(index);
    return {objects, bytes_before(index + objects) - bytes_before(index)};
  }

  // The two parts of that: how many objects, and the own sizes of all those before an index.
  uint32_t objects_at(size_t index) const { return objects_[index + 1]; }
  uint64_t bytes_before(size_t index) const { return bytes_up_to_[index]; }

  // The same for a run of indexes, quicker.
  void objects_at(size_t first, std::span<uint64_t> into) const { objects_.copy(first + 1, into); }
  void bytes_before(size_t first, std::span<uint64_t> into) const {
    bytes_up_to_.copy(first, into);
  }

 private:
  class Counts;

  void describe_places(Counts objects);

  FlatArray<uint32_t> places_;  // by object; the others are by place in preorder, the top being 0
  FlatArray<NodeId> nodes_;
  PackedColumn objects_;
  PackedColumn bytes_up_to_;  // own sizes, summed up to and including the place

  // For each short and each long run of places, the furthest that a subtree from there reaches.
  FlatArray<uint32_t> short_reaches_;
  FlatArray<uint32_t> long_reaches_;
};

}  // namespace biopsy
