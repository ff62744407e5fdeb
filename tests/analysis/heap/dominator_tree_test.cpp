#include "heap/dominators/dominator_tree.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"
#include "heap/graph/graph_builder.h"
#include "heap/graph/referrers.h"
#include "heap/queries/summary.h"

namespace biopsy {
namespace {

using Nodes = std::set<NodeId>;

Address address_of(NodeId node) {
  return Address(0x7f0000001000 + uint64_t{node} * 40);
}

// A graph as plain lists, with the answers found by removing an object and looking again.
struct Model {
  std::vector<std::vector<NodeId>> edges;
  std::vector<uint64_t> sizes;
  std::vector<std::string> types;
  std::vector<NodeId> roots;

  static Model random(unsigned seed) {
    std::mt19937 dice(seed);
    const NodeId count = 1 + dice() % (seed % 10 == 0 ? 200 : 30);
    Model model;
    model.edges.resize(count);
    for (NodeId node = 0; node < count; ++node) {
      model.sizes.push_back(dice() % 50 == 0 ? uint64_t{5} << 30 : dice() % 1000);
      model.types.emplace_back(1, static_cast<char>('A' + dice() % 4));
      // Long chains with a few other edges give deep trees.
      if (seed % 2 == 0 && node > 0)
        model.edges[node - 1 - dice() % std::min(node, 2U)].push_back(node);
    }
    for (size_t extra = dice() % (count * (1 + seed % 3)); extra > 0; --extra) {
      model.edges[dice() % count].push_back(dice() % count);
    }
    model.roots.push_back(0);
    for (size_t extra = dice() % 3; extra > 0; --extra) model.roots.push_back(dice() % count);
    return model;
  }

  HeapGraph build() const {
    GraphBuilder builder({});
    for (NodeId node = 0; node < edges.size(); ++node) {
      builder.add_object({address_of(node), sizes[node], builder.add_type(types[node])});
      if (node % 7 == 3) builder.add_reference(address_of(node) + 8);
      for (const NodeId target : edges[node]) builder.add_reference(address_of(target));
    }
    for (const NodeId root : roots) builder.add_root("globals", address_of(root));
    Monitor monitor;
    return std::move(builder).finish(monitor);
  }

  Nodes reachable_without(NodeId removed) const {
    Nodes seen;
    for (std::vector<NodeId> pending = roots; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (node == removed || !seen.insert(node).second) continue;
      pending.insert(pending.end(), edges[node].begin(), edges[node].end());
    }
    return seen;
  }

  Nodes freed_with(NodeId node) const {
    Nodes freed = reachable_without(kNoNode);
    for (const NodeId survivor : reachable_without(node)) freed.erase(survivor);
    return freed;
  }

  Tally tally(const Nodes& nodes) const {
    Tally sum;
    for (const NodeId node : nodes) sum += {1, sizes[node]};
    return sum;
  }
};

Nodes set_of(const auto& nodes) {
  return {nodes.begin(), nodes.end()};
}

void check_against_recount(const Model& model) {
  Monitor monitor;
  const HeapGraph graph = model.build();
  const DominatorTree tree(graph, graph.roots(), monitor);
  const Nodes live = model.reachable_without(kNoNode);
  REQUIRE(tree.retained(kNoNode) == model.tally(live));

  std::map<NodeId, Nodes> freed{{kNoNode, live}};
  std::map<std::string, Nodes> freed_by_type;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    freed[node] = model.freed_with(node);
    freed_by_type[model.types[node]].insert(freed[node].begin(), freed[node].end());
    REQUIRE(tree.is_reachable(node) == live.contains(node));
    REQUIRE(tree.retained(node) == model.tally(freed[node]));
    REQUIRE(set_of(tree.subtree(node)) == freed[node]);
  }
  std::map<NodeId, Nodes> children;
  for (const NodeId node : live) {
    NodeId nearest = kNoNode;
    for (const NodeId other : live) {
      const bool dominates = other != node && freed[other].contains(node);
      if (dominates && freed[other].size() <= freed[nearest].size()) nearest = other;
    }
    REQUIRE(tree.dominator(node) == nearest);
    children[nearest].insert(node);
  }
  for (const auto& entry : freed) {
    REQUIRE(set_of(tree.children(entry.first)) == children[entry.first]);
  }

  const HeapSummary summary = summarize(graph, tree, 5);
  for (const TypeRow& row : summary.retained_by_type) {
    REQUIRE(row.tally == model.tally(freed_by_type[row.type]));
  }
  std::vector<uint64_t> largest;
  for (const NodeId node : live) largest.push_back(model.tally(freed[node]).bytes);
  std::sort(largest.rbegin(), largest.rend());
  REQUIRE(summary.top_retainers.size() == std::min<size_t>(5, live.size()));
  for (size_t i = 0; i < summary.top_retainers.size(); ++i) {
    REQUIRE(summary.top_retainers[i].retained.bytes == largest[i]);
  }
}

HeapGraph build_list(NodeId length, bool items_have_second_holder) {
  GraphBuilder builder({.labels = false});
  const TypeId type = builder.add_type("Link");
  for (NodeId node = 0; node < length; ++node) {
    builder.add_object({address_of(node), 40, type});
    if (node + 1 < length) builder.add_reference(address_of(node + 1));
    if (node > 0) builder.add_reference(address_of(node - 1));
    if (items_have_second_holder) builder.add_reference(address_of(length + node));
  }
  builder.add_root("globals", address_of(0));
  for (NodeId item = length; items_have_second_holder && item < 2 * length; ++item) {
    builder.add_object({address_of(item), 100, type});
    builder.add_root("globals", address_of(item));
  }
  Monitor monitor;
  return std::move(builder).finish(monitor);
}

TEST_CASE("dominators and retained sizes equal a remove-and-recount") {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    check_against_recount(Model::random(seed));
  }
}

// Enough for the search to hand its findings over many times.
TEST_CASE("many heaps in one have the dominators that each has alone") {
  Monitor monitor;
  Model all;
  std::vector<NodeId> expected;
  for (unsigned seed = 0; seed < 6000; ++seed) {
    const Model model = Model::random(seed % 1500);
    const HeapGraph graph = model.build();
    const DominatorTree tree(graph, graph.roots(), monitor);
    const auto first = static_cast<NodeId>(all.edges.size());
    for (NodeId node = 0; node < graph.object_count(); ++node) {
      std::vector<NodeId>& targets = all.edges.emplace_back(model.edges[node]);
      for (NodeId& target : targets) target += first;
      all.sizes.push_back(1);
      all.types.emplace_back("A");
      expected.push_back(tree.dominator(node) == kNoNode ? kNoNode : first + tree.dominator(node));
    }
    for (const NodeId root : model.roots) all.roots.push_back(first + root);
  }
  const HeapGraph graph = all.build();
  const DominatorTree tree(graph, graph.roots(), monitor);
  std::vector<NodeId> found(expected.size());
  for (NodeId node = 0; node < found.size(); ++node) found[node] = tree.dominator(node);
  CHECK(found == expected);
}

TEST_CASE("referrers are the references backwards") {
  Monitor monitor;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Model model = Model::random(seed);
    const HeapGraph graph = model.build();
    Referrers referrers(graph);
    if (seed % 2 == 0 && !model.edges.empty())
      referrers.look_up({graph.object_count() - 1, 0, 0}, monitor);
    std::vector<Nodes> expected(model.edges.size());
    for (NodeId node = 0; node < expected.size(); ++node) {
      for (const NodeId target : model.edges[node]) expected[target].insert(node);
    }
    for (NodeId node = 0; node < expected.size(); ++node) {
      const auto found = referrers.of(node);
      REQUIRE(std::equal(found.begin(), found.end(), expected[node].begin(), expected[node].end()));
    }
  }
}

TEST_CASE("inferred roots reach everything, and none of them is spare") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Model model = Model::random(seed);
    model.roots.clear();
    const HeapGraph graph = model.build();
    REQUIRE(graph.roots_are_inferred());
    const std::vector<NodeId> inferred = model.roots = graph.roots();
    REQUIRE(model.reachable_without(kNoNode).size() == model.edges.size());
    for (const NodeId root : inferred) {
      model.roots = inferred;
      std::erase(model.roots, root);
      REQUIRE_FALSE(model.reachable_without(kNoNode).contains(root));
    }
  }
}

TEST_CASE("a list ten million long") {
  constexpr NodeId kLength = 10'000'000;
  Monitor monitor;
  const HeapGraph graph = build_list(kLength, false);
  const DominatorTree tree(graph, graph.roots(), monitor);
  CHECK(tree.retained(0) == Tally{kLength, uint64_t{kLength} * 40});
  CHECK(tree.retained(kLength - 3) == Tally{3, 120});
  CHECK(tree.dominator(kLength - 1) == kLength - 2);
  CHECK(summarize(graph, tree, 1).retained_by_type.at(0).tally == tree.retained(0));
}

// Climbing one parent at a time would take hours here.
TEST_CASE("a long list whose items have a second holder") {
  constexpr NodeId kLength = 2'000'000;
  Monitor monitor;
  const HeapGraph graph = build_list(kLength, true);
  const DominatorTree tree(graph, graph.roots(), monitor);
  CHECK(tree.retained(0) == Tally{kLength, uint64_t{kLength} * 40});
  CHECK(tree.children(kNoNode).size() == kLength + 1);
}

TEST_CASE("the search can be cancelled") {
  struct Interrupted : Monitor {
    void check() override { throw Cancelled(); }
  } monitor;
  const HeapGraph graph = build_list(100'000, false);
  CHECK_THROWS_AS(DominatorTree(graph, graph.roots(), monitor), Cancelled);
}

}  // namespace
}  // namespace biopsy
