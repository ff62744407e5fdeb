#include <doctest/doctest.h>

#include "heap/dominators/type_reach.h"
#include "random_heap.h"

namespace biopsy::test {
namespace {

Tally naive_reach(const HeapGraph& graph, const DominatorTree& tree, TypeId type) {
  std::vector<bool> seen(graph.object_count());
  std::vector<NodeId> found;
  const auto see = [&](NodeId node) {
    if (!seen[node]) found.push_back(node);
    seen[node] = true;
  };
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.type(node) == type && tree.is_reachable(node)) see(node);
  }
  Tally tally;
  while (tally.objects < found.size()) {
    const NodeId node = found[tally.objects];
    tally += {1, graph.bytes(node)};
    for (const NodeId target : graph.references(node)) {
      const bool is_stack = graph.kind(target) == ObjectKind::kInternal && graph.bytes(target) == 0;
      if (!is_stack && graph.kind(target) != ObjectKind::kClass) see(target);
    }
  }
  return tally;
}

TEST_CASE("what each type reaches is what a search from its objects finds") {
  Monitor silent;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Heap heap = seed % 10 == 0 ? random_heap(seed, 2000, 200) : random_heap(seed, 40, 6);
    const DominatorTree& tree = heap.dominators(silent);
    const std::vector<Tally> reach = reach_of_types(heap.graph(), tree, silent);
    REQUIRE(reach.size() == heap.graph().type_names().size());
    for (TypeId type = 0; type < reach.size(); ++type) {
      REQUIRE(reach[type] == naive_reach(heap.graph(), tree, type));
    }
  }
}

TEST_CASE("a list of a million links needs no deep stack") {
  constexpr uint64_t kLinks = 1'000'000;
  GraphBuilder builder({});
  const TypeId head = builder.add_type("Head");
  const TypeId link = builder.add_type("Link");
  for (uint64_t i = 1; i <= kLinks; ++i) {
    builder.add_object({.address = Address(16 * i), .bytes = 16, .type = i == 1 ? head : link});
    builder.add_reference(Address(16 * (i == kLinks ? 2 : i + 1)));
  }
  builder.add_root("list", Address(16));
  Monitor silent;
  Heap heap(std::move(builder).finish(silent));
  const std::vector<Tally> reach = reach_of_types(heap.graph(), heap.dominators(silent), silent);
  CHECK(reach[head].objects == kLinks);
  CHECK(reach[link].objects == kLinks - 1);
}

}  // namespace
}  // namespace biopsy::test
