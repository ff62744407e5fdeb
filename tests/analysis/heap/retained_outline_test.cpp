#include "heap/dominators/retained_outline.h"

#include <doctest/doctest.h>

#include <functional>
#include <random>

#include "heap/graph/graph_builder.h"

namespace biopsy {
namespace {

// A tree of 40-byte objects under object 0, in which each parent comes before its children.
struct Tree {
  Tree(NodeId count, const std::function<NodeId(NodeId)>& parent_of,
       const std::function<TypeId(NodeId)>& type_of) {
    const auto address_of = [](NodeId node) { return Address(8 + uint64_t{node} * 8); };
    std::vector<std::pair<NodeId, NodeId>> edges;
    for (NodeId node = 1; node < count; ++node) edges.emplace_back(parent_of(node), node);
    if (!std::is_sorted(edges.begin(), edges.end())) std::sort(edges.begin(), edges.end());
    GraphBuilder builder({.labels = false});
    for (const char* name : {"A", "B", "C"}) builder.add_type(name);
    auto edge = edges.begin();
    for (NodeId node = 0; node < count; ++node) {
      builder.add_object({address_of(node), 40, type_of(node)});
      for (; edge != edges.end() && edge->first == node; ++edge) {
        builder.add_reference(address_of(edge->second));
      }
    }
    builder.add_root("globals", address_of(0));
    graph = std::move(builder).finish(monitor);
  }

  std::vector<OutlineEntry> outline(const OutlineLimits& limits) {
    return outline_retained(graph, DominatorTree(graph, graph.roots(), monitor), kNoNode, limits);
  }

  Monitor monitor;
  HeapGraph graph;
};

void check_nothing_is_lost(const std::vector<OutlineEntry>& entries, uint64_t objects) {
  REQUIRE(entries[0].retained == Tally{objects, objects * 40});
  for (size_t i = 0; i < entries.size(); ++i) {
    Tally sum = entries[i].own;
    for (size_t j = i + 1; j < entries.size() && entries[j].depth > entries[i].depth; ++j) {
      sum += entries[j].own;
    }
    REQUIRE(sum == entries[i].retained);
  }
}

TEST_CASE("every object is in exactly one entry, whatever the limits") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 dice(seed);
    const NodeId count = 1 + dice() % 300;
    const NodeId reach = 1 + dice() % 50;
    Tree tree(
        count, [&](NodeId node) { return node - 1 - dice() % std::min(node, reach); },
        [&](NodeId) { return dice() % (1 + seed % 3); });
    const OutlineLimits limits{0.01 * (seed % 7), seed % 5 == 0, 2 + seed % 11};
    const std::vector<OutlineEntry> entries = tree.outline(limits);
    check_nothing_is_lost(entries, count);
    for (const OutlineEntry& entry : entries) REQUIRE(entry.depth <= limits.depth);
  }
}

TEST_CASE("small siblings are merged by type, and so is what they hold") {
  Tree tree(
      20'001, [](NodeId node) { return node <= 10'000 ? 0 : node - 10'000; },
      [](NodeId node) { return (node + 9'999) / 10'000; });
  const std::vector<OutlineEntry> entries = tree.outline({0.001});
  REQUIRE(entries.size() == 4);
  CHECK(tree.graph.type_name(entries[3].example) == "C");
  CHECK(entries[3].own.objects == 10'000);
  CHECK(entries[3].depth == 3);
}

TEST_CASE("a chain 10 million deep takes a few entries, of one type or of several") {
  constexpr NodeId kLinks = 10'000'000;
  for (const TypeId types : {1, 3}) {
    Tree tree(
        kLinks, [](NodeId node) { return node - 1; }, [&](NodeId node) { return node % types; });
    const std::vector<OutlineEntry> entries = tree.outline({0.0001});
    CHECK(entries.size() == (types == 1 ? 4 : 43));
    check_nothing_is_lost(entries, kLinks);
  }
}

}  // namespace
}  // namespace biopsy
