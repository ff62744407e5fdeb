#include "heap/diff/diff_side.h"

#include <algorithm>

namespace biopsy {

DiffSide::DiffSide(const HeapGraph& heap, SharedNames& names)
    : graph(heap), lines_(names.lines.number(heap)) {
  for (const std::string& name : graph.type_names()) {
    types_.push_back(names.types.try_emplace(name, names.types.size()).first->second);
  }
}

void DiffSide::prepare(Monitor& monitor) {
  holders_.emplace(graph, monitor).use_variables();
  index_.emplace(graph.addresses());
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (!is_traced(node)) continue;
    ++traced_;
    oldest_ = std::min(oldest_, graph.generation(node));
    newest_ = std::max(newest_, graph.generation(node));
  }
}

NodeId DiffSide::find_like(const DiffSide& other, NodeId node) const {
  const NodeId twin = find(other.graph.address(node));
  const bool is_like =
      twin != kNoNode && type(twin) == other.type(node) &&
      graph.bytes(twin) == other.graph.bytes(node) &&
      (graph.kind(twin) != ObjectKind::kString || graph.length(twin) == other.graph.length(node));
  return is_like ? twin : kNoNode;
}

}  // namespace biopsy
