#include "fibers/verdicts/lasting_waits.h"

#include <algorithm>
#include <functional>
#include <set>

#include "fibers/verdicts/verdicts.h"
#include "heap/graph/hash.h"

namespace biopsy {
namespace {

using Kind = Wait::Kind;
using Stuck = Fiber::Stuck;
using HasLasted = std::function<bool(const Fiber&)>;
using Verdicts = std::unordered_map<Address, Stuck>;

// Our own stop costs a waiting thread some tens of microseconds. One that uses more has been awake.
constexpr Duration kMostCpuTimeALook = std::chrono::microseconds(400);
constexpr Duration kMostCpuTimeInOneLook = std::chrono::milliseconds(4);

// An idle worker is its loop, and perhaps one method that fetches the next job.
constexpr size_t kMostMethodsOfAnIdleWorker = 2;

uint64_t digest_of_wait(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Wait& wait = *fiber.wait;
  uint64_t digest =
      (wait.address.value() * 31 + wait.depends_on.value()) * 31 + static_cast<uint64_t>(wait.kind);
  if (wait.kind == Kind::kIo) digest = hash_bytes(wait.detail, digest);
  const Frame* place = innermost_user_frame(snapshot.stack_of(fiber));
  return place != nullptr ? hash_bytes(place->file, digest + place->line) : digest;
}

bool waits_for_another(const Fiber& fiber) {
  const std::optional<Wait>& wait = fiber.wait;
  return wait && (!wait->may_end_by_itself || wait->kind == Kind::kNative ||
                  (wait->kind == Kind::kSleep && wait->is_untimed));
}

// Some pools take turns at their queue: one worker waits on it, and the others for its lock.
bool take_turns_at_a_queue(const Fiber& waiter, const Fiber& owner) {
  const Wait& wait = *owner.wait;
  return (wait.kind == Kind::kQueue || wait.kind == Kind::kChannel) && !wait.is_sending &&
         waiter.spawn_site && waiter.spawn_site == owner.spawn_site;
}

class Locks {
 public:
  explicit Locks(const FiberSnapshot& snapshot) : snapshot_(snapshot) {
    for (const Fiber& fiber : snapshot.fibers) {
      if (fiber.wait && fiber.wait->depends_on) awaited_.emplace(fiber.wait->depends_on, nullptr);
    }
    for (const Fiber& fiber : snapshot.fibers) {
      if (const auto entry = awaited_.find(fiber.id); entry != awaited_.end()) {
        entry->second = &fiber;
      }
    }
  }

  // Null unless it waits for one other that is known.
  const Fiber* awaited_by(const Fiber& fiber) const {
    return fiber.wait && fiber.wait->depends_on ? awaited_.at(fiber.wait->depends_on) : nullptr;
  }

  bool is_idle_behind_a_peer(const Fiber& fiber) const {
    const Fiber* owner = awaited_by(fiber);
    return owner != nullptr && owner->wait && take_turns_at_a_queue(fiber, *owner);
  }

  Verdicts judge(const HasLasted& has_lasted) const {
    Verdicts verdicts;
    for (const Fiber& fiber : snapshot_.fibers) {
      if (!fiber.wait || fiber.is_runtimes || !has_lasted(fiber)) continue;
      if (fiber.wait->kind == Kind::kNative) verdicts[fiber.id] = Stuck::kBlocksGvl;
      if (!fiber.wait->is_for_lock() || fiber.wait->may_end_by_itself) continue;
      if (fiber.wait->owner_waits_for_us) verdicts.emplace(fiber.id, Stuck::kBlocked);

      const Fiber* owner = awaited_by(fiber);
      if (owner == nullptr || !waits_for_another(*owner) || !has_lasted(*owner) ||
          is_idle_behind_a_peer(fiber) || leads_to_work(*owner)) {
        continue;
      }
      verdicts.emplace(fiber.id, Stuck::kBlocked);
      if (owner->wait->kind != Kind::kNative && owner->wait->kind != Kind::kResume) {
        verdicts.emplace(owner->id, Stuck::kBlocked);
      }
    }
    return verdicts;
  }

 private:
  // Whether the waits end at a fiber that is busy, and may yet end them all.
  bool leads_to_work(const Fiber& first) const {
    constexpr int kLongestChain = 64;
    const Fiber* link = &first;
    for (int step = 0; step < kLongestChain && awaited_by(*link) != nullptr; ++step) {
      link = awaited_by(*link);
    }
    return !link->wait;
  }

  const FiberSnapshot& snapshot_;
  std::unordered_map<Address, const Fiber*> awaited_;
};

// A library started it and has called the application, or it is deep in the application's methods.
bool is_serving(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Frame* site = snapshot.spawn_site_of(fiber);
  if (site != nullptr && site->origin != Frame::Origin::kUser) return true;
  std::set<std::string_view> methods;
  for (const Frame& frame : snapshot.stack_of(fiber).frames) {
    const std::string_view name = frame.function;
    const bool is_block_or_top = name.starts_with("->") || name.starts_with("__") ||
                                 name.starts_with('<') || name.find(' ') != name.npos;
    if (frame.origin == Frame::Origin::kUser && !is_block_or_top) methods.insert(name);
  }
  return methods.size() > kMostMethodsOfAnIdleWorker;
}

// Whether the application is in the middle of something, as opposed to waiting for work.
bool is_in_mid_work(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Wait& wait = *fiber.wait;
  if (!wait.is_untimed && wait.may_end_by_itself) return false;
  if (innermost_user_frame(snapshot.stack_of(fiber)) == nullptr) return false;
  if (wait.is_sending || wait.is_for_lock()) return true;

  const auto says = [&](std::string_view part) { return wait.detail.find(part) != part.npos; };
  if (wait.kind == Kind::kIo && says(" listening on ")) return false;
  if (wait.kind == Kind::kIo && says(" to ")) return true;  // a connection
  if (wait.kind == Kind::kSleep || wait.kind == Kind::kResume) return false;
  return (wait.kind != Kind::kJoin || fiber.spawn_site) && is_serving(snapshot, fiber);
}

}  // namespace

void LastingWaits::add_look(const FiberSnapshot& snapshot) {
  std::unordered_map<Address, Streak> unbroken;
  for (const Fiber& fiber : snapshot.fibers) {
    if (!fiber.wait || (fiber.wait->kind == Kind::kSleep && !fiber.wait->is_untimed)) continue;
    const Duration cpu_time = fiber.cpu_time.value_or(Duration());
    Streak now{digest_of_wait(snapshot, fiber), 1, cpu_time, cpu_time};
    const auto before = streaks_.find(fiber.id);
    if (before != streaks_.end() && before->second.wait == now.wait &&
        cpu_time - before->second.last_cpu_time < kMostCpuTimeInOneLook) {
      now.looks += before->second.looks;
      now.first_cpu_time = before->second.first_cpu_time;
    }
    unbroken.emplace(fiber.id, now);
  }
  streaks_ = std::move(unbroken);
}

void LastingWaits::judge(FiberSnapshot& latest, int looks) const {
  if (looks < BusyFibers::kLeastLooks) return;
  const auto has_lasted = [&](const Fiber& fiber) {
    const auto found = streaks_.find(fiber.id);
    if (found == streaks_.end()) return false;
    const Streak& streak = found->second;
    return streak.looks >= looks &&
           streak.last_cpu_time - streak.first_cpu_time < streak.looks * kMostCpuTimeALook;
  };
  const Locks locks(latest);
  const Verdicts verdicts = locks.judge(has_lasted);
  for (Fiber& fiber : latest.fibers) {
    if (fiber.stuck != Stuck::kNo || !fiber.wait || fiber.is_runtimes) continue;
    if (const auto found = verdicts.find(fiber.id); found != verdicts.end()) {
      fiber.stuck = found->second;
    } else {
      fiber.is_in_long_wait =
          has_lasted(fiber) && !locks.is_idle_behind_a_peer(fiber) && is_in_mid_work(latest, fiber);
    }
  }
}

uint64_t LastingWaits::count_blocked(const FiberSnapshot& snapshot) {
  const Verdicts verdicts = Locks(snapshot).judge([](const Fiber&) { return true; });
  if (verdicts.empty()) return 0;
  return std::ranges::count_if(snapshot.fibers, [&](const Fiber& fiber) {
    return fiber.stuck == Stuck::kNo && verdicts.contains(fiber.id);
  });
}

}  // namespace biopsy
