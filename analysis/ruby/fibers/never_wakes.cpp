#include "ruby/fibers/never_wakes.h"

#include <algorithm>
#include <unordered_set>

#include "fibers/verdicts/never_wakes.h"
#include "heap/heap.h"
#include "ruby/fibers/read_fibers.h"
#include "ruby/heap/read_heap.h"

namespace biopsy::ruby {
namespace {

// The stacks are ready, and should not wait long for a thread that computes in native code.
constexpr Duration kPatience = std::chrono::milliseconds(500);

// The main thread, which is listed first, runs the trap handlers and is known to all as
// Thread.main, so it can always wake.
bool is_candidate(const Fiber& fiber, const FiberSnapshot& snapshot) {
  const bool is_on_main =
      !snapshot.threads.empty() && fiber.thread != 0 && fiber.thread == snapshot.threads.front().id;
  return may_never_wake(fiber) && fiber.id != snapshot.fibers.front().id && !is_on_main;
}

// The VM lists threads in its own roots up to Ruby 2.7, and in each Ractor afterwards. Any other
// holder counts, since it can call Thread#raise or #kill.
void judge(const HeapGraph& graph, const FiberSnapshot& dumped, FiberSnapshot& snapshot,
           Monitor& monitor) {
  const AddressIndex index(graph.addresses());
  std::vector<NodeId> live;
  std::vector<Fiber> suspects;
  std::unordered_set<NodeId> suspected;
  for (const Fiber& fiber : dumped.fibers) {
    if (is_candidate(fiber, dumped)) {
      suspects.push_back(fiber);
      suspected.insert(index.find(fiber.id));
    } else {
      live.push_back(index.find(fiber.id));
    }
  }
  for (const RootSet& set : graph.root_sets()) {
    for (const NodeId node : set.objects) {
      if (set.name != "vm" || !suspected.contains(node)) live.push_back(node);
    }
  }
  const auto is_void = [&](NodeId from, NodeId to) {
    return suspected.contains(to) && graph.type_name(from) == "Ractor";
  };
  mark_suspects(graph, index, live, suspects, is_void, snapshot, monitor);
}

}  // namespace

void mark_never_waking(Target& target, FiberSnapshot& snapshot, Monitor& monitor) {
  const auto could_be = [&](const Fiber& fiber) { return is_candidate(fiber, snapshot); };
  if (std::none_of(snapshot.fibers.begin(), snapshot.fibers.end(), could_be)) return;
  check_reachability(snapshot, monitor, [&](Duration& pause) {
    FiberSnapshot dumped;
    const auto look_again = [&](Target& frozen) {
      dumped = read_fibers(frozen, {.reachability = false}, monitor);
    };
    const TakenHeap taken =
        read_heap(target, {.patience = kPatience}, {.labels = false}, monitor, look_again);
    pause = taken.pause;
    const Heap& heap = *taken.heap;
    if (heap.skipped_lines() > 0 || heap.graph().roots_are_inferred()) {
      throw Error("part of Ruby's heap could not be read.", "See what heap summary says of it.");
    }
    judge(heap.graph(), dumped, snapshot, monitor);
    if (heap.origin().is_estimated && has_verdict(snapshot, Fiber::Stuck::kNeverWakes)) {
      snapshot.notes.emplace_back(
          "What C extensions hold was guessed, so one of them may yet wake a fiber that is listed "
          "as never-wakes.");
    }
  });
}

}  // namespace biopsy::ruby
