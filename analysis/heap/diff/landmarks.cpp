#include "heap/diff/landmarks.h"

#include <algorithm>

#include "heap/graph/hash.h"

namespace biopsy {
namespace {

constexpr size_t kFewestClasses = 20;

}  // namespace

Landmarks::Landmarks(const HeapGraph& graph, Movement movement) {
  if (graph.roots_are_inferred()) return;  // part of a heap, which may lack all that is old
  if (movement == Movement::kNeverMoves) {
    for (const NodeId node : graph.roots()) {
      if (graph.bytes(node) == 0) continue;  // a stack
      marks_.insert(graph.address(node).value() ^ graph.bytes(node) << 48);
    }
    return;
  }
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.kind(node) != ObjectKind::kClass || graph.text(node).empty()) continue;
    marks_.insert(hash_bytes(graph.text(node), graph.address(node).value()));
  }
  if (marks_.size() < kFewestClasses) marks_.clear();
}

bool Landmarks::are_of_another_process(const Landmarks& other) const {
  return !marks_.empty() && !other.marks_.empty() &&
         std::ranges::none_of(marks_, [&](uint64_t mark) { return other.marks_.contains(mark); });
}

}  // namespace biopsy
