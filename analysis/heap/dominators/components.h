#pragma once

#include "heap/dominators/dominator_tree.h"

namespace biopsy {

// The reachable objects, with those that lead to one another merged. Components are numbered so
// that each refers only to lower ones.
class Components {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  // A reference to an object for which `is_barrier` is set is left out.
  Components(const HeapGraph& graph, const DominatorTree& tree, const std::vector<bool>& is_barrier,
             Monitor& monitor);

  uint32_t count() const { return objects_.size(); }

  // kNone for an unreachable object.
  uint32_t of(NodeId node) const { return numbers_[node] - 1; }

  // Ends the use of of().
  void forget_objects() { numbers_.release(); }

  Tally tally(uint32_t component) const { return {objects_[component], bytes_[component]}; }
  std::span<const uint32_t> references(uint32_t component) const {
    return targets_.slice(starts_[component], starts_[component + 1]);
  }

 private:
  class Search;

  FlatArray<uint32_t> numbers_;  // by object, counting from 1
  PackedColumn objects_;
  PackedColumn bytes_;
  PackedColumn starts_;
  FlatArray<uint32_t> targets_;
};

}  // namespace biopsy
