#pragma once

#include <optional>

#include "heap/dominators/dominator_tree.h"
#include "heap/graph/address_index.h"
#include "heap/graph/graph.h"
#include "heap/graph/origin.h"
#include "heap/graph/referrers.h"

namespace biopsy {

// A loaded heap. What is derived from its graph is worked out when first asked for, and then kept.
class Heap {
 public:
  explicit Heap(HeapGraph graph, uint64_t skipped_lines = 0, HeapOrigin origin = {})
      : graph_(std::move(graph)), skipped_lines_(skipped_lines), origin_(std::move(origin)) {}

  const HeapGraph& graph() const { return graph_; }
  const HeapOrigin& origin() const { return origin_; }

  // Records of the input that were cut short or could not be read.
  uint64_t skipped_lines() const { return skipped_lines_; }

  // The object that starts at `address`, or kNoNode.
  NodeId find(Address address) {
    if (!index_) index_.emplace(graph_.addresses());
    return index_->find(address);
  }

  const DominatorTree& dominators(Monitor& monitor) {
    if (!dominators_) dominators_.emplace(graph_, graph_.roots(), monitor);
    return *dominators_;
  }

  Referrers& referrers(Monitor& monitor) {
    monitor.check();
    if (!referrers_) referrers_.emplace(graph_);
    return *referrers_;
  }

 private:
  HeapGraph graph_;
  uint64_t skipped_lines_;
  HeapOrigin origin_;
  std::optional<AddressIndex> index_;
  std::optional<DominatorTree> dominators_;
  std::optional<Referrers> referrers_;
};

}  // namespace biopsy
