#include "heap/diff_side.h"

#include <algorithm>

namespace biopsy {
namespace {

constexpr size_t kFewestClassesToJudge = 20;

bool is_named_class(const HeapGraph& graph, NodeId node) {
  return graph.kind(node) == ObjectKind::kClass && !graph.text(node).empty();
}

}  // namespace

DiffSide::DiffSide(const HeapGraph& heap, SharedNames& names)
    : graph(heap), lines_(names.lines.number(heap)) {
  for (const std::string& name : graph.type_names()) {
    types_.push_back(names.types.try_emplace(name, names.types.size()).first->second);
  }
}

void DiffSide::prepare(Monitor& monitor) {
  holders_.emplace(graph, monitor);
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

bool share_an_object(const DiffSide& a, const DiffSide& b) {
  for (NodeId node = 0; node < b.graph.object_count(); ++node) {
    if (b.graph.bytes(node) > 0 && a.find_like(b, node) != kNoNode) return true;
  }
  return false;
}

bool are_different_processes(const DiffSide& a, const DiffSide& b) {
  if (a.is_partial() || b.is_partial()) return false;
  size_t classes = 0;
  for (NodeId node = 0; node < b.graph.object_count(); ++node) {
    if (!is_named_class(b.graph, node)) continue;
    ++classes;
    const NodeId twin = a.find(b.graph.address(node));
    if (twin != kNoNode && a.graph.text(twin) == b.graph.text(node)) return false;
  }
  return classes >= kFewestClassesToJudge;
}

}  // namespace biopsy
