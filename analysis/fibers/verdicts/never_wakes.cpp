#include "fibers/verdicts/never_wakes.h"

#include <algorithm>
#include <unordered_map>

#include "base/budget/budget.h"
#include "heap/graph/address_index.h"

namespace biopsy {

bool may_never_wake(const Fiber& fiber) {
  return fiber.state == Fiber::State::kWaiting && !fiber.is_runtimes && fiber.wait &&
         fiber.wait->kind != Wait::Kind::kSleep && !fiber.wait->may_end_by_itself &&
         !fiber.wait->objects.empty();
}

bool waits_alike(const Fiber& before, const Fiber& after) {
  return may_never_wake(before) && may_never_wake(after) && before.id == after.id &&
         before.wait->kind == after.wait->kind && before.wait->objects == after.wait->objects &&
         before.wait->depends_on == after.wait->depends_on;
}

std::vector<bool> never_waking(const HeapGraph& graph, const std::vector<NodeId>& live,
                               const std::vector<Sleeper>& sleepers, const IsVoid& is_void,
                               Monitor& monitor) {
  std::vector<bool> is_live(graph.object_count());
  std::vector<NodeId> pending;
  const auto reach = [&](NodeId node) {
    if (node == kNoNode || is_live[node]) return;
    is_live[node] = true;
    pending.push_back(node);
  };

  std::vector<bool> is_awaited(graph.object_count());
  std::unordered_map<NodeId, std::vector<NodeId>> waiters;
  for (const Sleeper& sleeper : sleepers) {
    const std::vector<NodeId>& objects = sleeper.objects;
    if (objects.empty() || std::count(objects.begin(), objects.end(), kNoNode) > 0) {
      reach(sleeper.fiber);
      continue;
    }
    for (const NodeId object : objects) {
      is_awaited[object] = true;
      waiters[object].push_back(sleeper.fiber);
    }
  }

  for (const NodeId node : live) reach(node);
  for (size_t visited = 0; !pending.empty(); ++visited) {
    if (visited % (1 << 16) == 0) monitor.check();
    const NodeId node = pending.back();
    pending.pop_back();
    for (const NodeId target : graph.references(node)) {
      if (!is_live[target] && !is_void(node, target)) reach(target);
    }
    if (!is_awaited[node]) continue;
    for (const NodeId fiber : waiters[node]) reach(fiber);
  }

  std::vector<bool> verdicts;
  verdicts.reserve(sleepers.size());
  for (const Sleeper& sleeper : sleepers) {
    verdicts.push_back(sleeper.fiber != kNoNode && !is_live[sleeper.fiber]);
  }
  return verdicts;
}

void mark_suspects(const HeapGraph& graph, const AddressIndex& index,
                   const std::vector<NodeId>& live, const std::vector<Fiber>& suspects,
                   const IsVoid& is_void, FiberSnapshot& snapshot, Monitor& monitor) {
  std::vector<Sleeper> sleepers;
  for (const Fiber& fiber : suspects) {
    Sleeper& sleeper = sleepers.emplace_back(Sleeper{.fiber = index.find(fiber.id)});
    for (const Address object : fiber.wait->objects) sleeper.objects.push_back(index.find(object));
    if (fiber.wait->depends_on) sleeper.objects.push_back(index.find(fiber.wait->depends_on));
  }
  const std::vector<bool> verdicts = never_waking(graph, live, sleepers, is_void, monitor);
  std::unordered_map<Address, const Fiber*> lost;
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (verdicts[i]) lost[suspects[i].id] = &suspects[i];
  }
  for (Fiber& fiber : snapshot.fibers) {
    const auto later = lost.find(fiber.id);
    if (later != lost.end() && waits_alike(fiber, *later->second)) {
      fiber.stuck = Fiber::Stuck::kNeverWakes;
    }
  }
}

void check_reachability(FiberSnapshot& snapshot, Monitor& monitor,
                        const std::function<void(Duration& pause)>& check) {
  const auto leave_out = [&](const Error& why) {
    snapshot.reachability_left_out = why.what();
    if (!why.next_step().empty()) snapshot.reachability_left_out += " " + why.next_step();
  };
  const auto start = Clock::now();
  try {
    check(snapshot.reachability_pause);
  } catch (const Error& error) {
    monitor.check();  // --timeout ends the command, not just this check
    leave_out(error);
  } catch (const OverBudget& refusal) {
    leave_out(refusal.error());
  }
  snapshot.reachability_time = Clock::now() - start;
  snapshot.pause += snapshot.reachability_pause;
}

}  // namespace biopsy
