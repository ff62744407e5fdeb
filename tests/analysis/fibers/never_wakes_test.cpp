#include "fibers/verdicts/never_wakes.h"

#include <doctest/doctest.h>

#include <random>
#include <set>

#include "heap/graph/graph_builder.h"

namespace biopsy::test {
namespace {

using Edge = std::pair<NodeId, NodeId>;

struct World {
  NodeId size = 0;
  std::set<Edge> edges, void_edges;
  std::vector<NodeId> live;
  std::vector<Sleeper> sleepers;
};

std::vector<bool> verdicts(const World& world) {
  const auto address = [](NodeId node) { return Address(0x1000 + uint64_t{16} * node); };
  GraphBuilder builder({});
  const TypeId type = builder.add_type("Object");
  for (NodeId node = 0; node < world.size; ++node) {
    builder.add_object({.address = address(node), .type = type});
    for (const Edge& edge : world.edges) {
      if (edge.first == node) builder.add_reference(address(edge.second));
    }
  }
  Monitor silent;
  const auto is_void = [&](NodeId from, NodeId to) {
    return world.void_edges.contains({from, to});
  };
  return never_waking(std::move(builder).finish(silent), world.live, world.sleepers, is_void,
                      silent);
}

// Applies the definition until nothing changes.
std::vector<bool> naive_verdicts(const World& world) {
  std::set<NodeId> live(world.live.begin(), world.live.end());
  for (size_t before = SIZE_MAX; before != live.size();) {
    before = live.size();
    for (const Edge& edge : world.edges) {
      if (live.contains(edge.first) && !world.void_edges.contains(edge)) live.insert(edge.second);
    }
    for (const Sleeper& sleeper : world.sleepers) {
      for (const NodeId object : sleeper.objects) {
        if (live.contains(object)) live.insert(sleeper.fiber);
      }
    }
  }
  std::vector<bool> stuck;
  for (const Sleeper& sleeper : world.sleepers) stuck.push_back(!live.contains(sleeper.fiber));
  return stuck;
}

TEST_CASE("never-wakes agrees with its definition on random graphs") {
  size_t stuck = 0;
  size_t wakeable = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    World world{.size = static_cast<NodeId>(2 + random() % 40)};
    const auto any = [&] { return static_cast<NodeId>(random() % world.size); };
    for (size_t count = random() % (size_t{2} * world.size); count > 0; --count) {
      const Edge edge{any(), any()};
      world.edges.insert(edge);
      if (random() % 5 == 0) world.void_edges.insert(edge);
    }
    world.live = {any(), any()};
    for (NodeId node = 0; node < world.size; node += 1 + random() % 5) {
      world.sleepers.push_back({node, {any()}});
      if (random() % 4 == 0) world.sleepers.back().objects.push_back(any());
    }
    const std::vector<bool> expected = naive_verdicts(world);
    REQUIRE_MESSAGE(verdicts(world) == expected, "seed ", seed);
    for (const bool verdict : expected) ++(verdict ? stuck : wakeable);
  }
  CHECK(stuck > 500);
  CHECK(wakeable > 500);
}

TEST_CASE("a sleeper that is not fully known gets no verdict, and may wake others") {
  const World world{.size = 6,
                    .edges = {{0, 3}},
                    .sleepers = {{0, {5, kNoNode}}, {1, {}}, {2, {3}}, {kNoNode, {5}}, {4, {5}}}};
  CHECK(verdicts(world) == std::vector<bool>{false, false, false, false, true});
}

TEST_CASE("only a wait on known objects, with no other way to end, can be for ever") {
  const Fiber receiver{
      .state = Fiber::State::kWaiting,
      .wait =
          Wait{.kind = Wait::Kind::kChannel, .may_end_by_itself = false, .objects = {Address(16)}}};
  CHECK(may_never_wake(receiver));
  const auto changed = [&](const std::function<void(Fiber&)>& change) {
    Fiber fiber = receiver;
    change(fiber);
    return fiber;
  };
  CHECK(!may_never_wake(changed([](Fiber& f) { f.wait->kind = Wait::Kind::kSleep; })));
  CHECK(!may_never_wake(changed([](Fiber& f) { f.wait->may_end_by_itself = true; })));
  CHECK(!may_never_wake(changed([](Fiber& f) { f.wait->objects.clear(); })));
  CHECK(!may_never_wake(changed([](Fiber& f) { f.state = Fiber::State::kRunnable; })));
  CHECK(!waits_alike(receiver, changed([](Fiber& f) { f.wait->objects = {Address(32)}; })));
}

}  // namespace
}  // namespace biopsy::test
