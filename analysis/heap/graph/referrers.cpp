#include "heap/graph/referrers.h"

#include <numeric>

namespace biopsy {
namespace {

// From the last source to the first.
void for_each_distinct_edge(const HeapGraph& graph, Monitor& monitor, auto visit) {
  FlatArray<NodeId> last_source_plus_one(graph.object_count());
  for (NodeId source = graph.object_count(); source-- > 0;) {
    if (source % 65536 == 0) monitor.check();
    for (const NodeId target : graph.references(source)) {
      if (std::exchange(last_source_plus_one[target], source + 1) != source + 1) {
        visit(source, target);
      }
    }
  }
}

}  // namespace

Referrers::Referrers(const HeapGraph& graph, Monitor& monitor)
    : starts_(size_t{graph.object_count()} + 1) {
  for_each_distinct_edge(graph, monitor, [&](NodeId, NodeId target) { ++starts_[target]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  sources_.grow_to(starts_[graph.object_count()]);
  for_each_distinct_edge(
      graph, monitor, [&](NodeId source, NodeId target) { sources_[--starts_[target]] = source; });
}

}  // namespace biopsy
