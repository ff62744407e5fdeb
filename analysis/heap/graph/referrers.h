#pragma once

#include <span>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

// A graph's references, backwards. Roots are not among them.
class Referrers {
 public:
  Referrers(const HeapGraph& graph, Monitor& monitor);

  // In ascending order, each once.
  std::span<const NodeId> of(NodeId node) const {
    return sources_.slice(starts_[node], starts_[node + 1]);
  }

 private:
  FlatArray<uint32_t> starts_;
  FlatArray<NodeId> sources_;
};

}  // namespace biopsy
