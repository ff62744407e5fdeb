#include "fibers/verdicts/verdicts.h"

#include <algorithm>
#include <utility>

namespace biopsy {
namespace {

bool is_same_line(const Frame& a, const Frame& b) {
  return a.file == b.file && a.line == b.line;
}

// A look may catch a spinner at its loop's condition instead of at the yield.
bool is_same_loop(const Frame& a, const Frame& b) {
  return is_same_line(a, b) || (a.file == b.file && a.function == b.function);
}

bool was_any_item_taken(const std::map<Address, Backlog>& before,
                        const std::map<Address, Backlog>& after) {
  return std::ranges::any_of(before, [&](const auto& queue) {
    const auto now = after.find(queue.first);
    return now != after.end() && (now->second.length < queue.second.length ||
                                  now->second.first_item != queue.second.first_item);
  });
}

}  // namespace

void find_deadlocks(FiberSnapshot& snapshot) {
  std::unordered_map<Address, Fiber*> blocked;
  for (Fiber& fiber : snapshot.fibers) {
    if (fiber.state == Fiber::State::kWaiting && fiber.wait && fiber.wait->depends_on &&
        !fiber.wait->may_end_by_itself) {
      blocked.emplace(fiber.id, &fiber);
    }
  }
  // Each waits for one other, so a walk that takes out what it passes meets each cycle once.
  for (const Fiber& start : snapshot.fibers) {
    std::vector<Fiber*> walk;
    Address next = start.id;
    for (auto at = blocked.find(next); at != blocked.end(); at = blocked.find(next)) {
      walk.push_back(at->second);
      next = at->second->wait->depends_on;
      blocked.erase(at);
    }
    auto member =
        std::find_if(walk.begin(), walk.end(), [&](Fiber* each) { return each->id == next; });
    if (member != walk.end()) snapshot.deadlocks.emplace_back();
    for (; member != walk.end(); ++member) {
      (*member)->stuck = Fiber::Stuck::kDeadlock;
      snapshot.deadlocks.back().push_back((*member)->id);
    }
  }
}

const Frame* innermost_user_frame(const Stack& stack) {
  for (const Frame& frame : stack.frames) {
    if (frame.origin == Frame::Origin::kUser) return &frame;
  }
  return nullptr;
}

void BusyFibers::add_look(const FiberSnapshot& snapshot) {
  const bool was_job_taken = was_any_item_taken(backlogs_, snapshot.backlogs);
  backlogs_ = snapshot.backlogs;

  std::unordered_map<Address, Streak> unbroken;
  for (const Fiber& fiber : snapshot.fibers) {
    const bool is_running = fiber.state == Fiber::State::kRunning;
    if ((!is_running && fiber.state != Fiber::State::kRunnable) || fiber.is_runtimes) continue;
    Streak& streak = unbroken[fiber.id] = std::move(streaks_[fiber.id]);
    ++streak.looks;
    streak.yielding_looks += fiber.is_yielding ? 1 : 0;
    if (std::exchange(streak.job, fiber.job) != fiber.job || (fiber.takes_jobs && was_job_taken)) {
      streak.hogging_looks = 0;
    }
    const bool hogs = (is_running || fiber.is_preempted) && !fiber.is_yielding;
    streak.hogging_looks = hogs ? streak.hogging_looks + 1 : 0;

    // A stack that ends before the user's code does not show that the fiber has moved.
    const Stack& stack = snapshot.stack_of(fiber);
    const Frame* frame = innermost_user_frame(stack);
    if (frame == nullptr && (stack.frames.empty() || !stack.error.empty())) continue;

    // Without lines, as in a stripped program, every place reads the same.
    const Frame place = frame != nullptr ? *frame : Frame();
    std::optional<Frame>& known = fiber.is_yielding ? streak.yield_place : streak.other_place;
    if (known && !(fiber.is_yielding ? is_same_line : is_same_loop)(*known, place)) {
      streak.has_moved = true;
    }
    known = place;
  }
  streaks_ = std::move(unbroken);
}

bool BusyFibers::was_any_busy_in(int looks) const {
  return std::ranges::any_of(streaks_, [&](const auto& each) {
    const Streak& streak = each.second;
    return streak.hogging_looks >= looks || (streak.looks >= looks && streak.yielding_looks > 0);
  });
}

void BusyFibers::judge(FiberSnapshot& latest, int looks) const {
  if (looks < kLeastLooks) return;
  for (Fiber& fiber : latest.fibers) {
    const auto found = streaks_.find(fiber.id);
    if (found == streaks_.end() || fiber.stuck != Fiber::Stuck::kNo) continue;
    const Streak& streak = found->second;
    const bool stays_in_its_loop =
        streak.yield_place && !streak.has_moved &&
        (!streak.other_place ||
         (streak.other_place->line != 0 && is_same_loop(*streak.yield_place, *streak.other_place)));
    if (streak.looks >= looks && stays_in_its_loop && streak.yielding_looks * 2 >= streak.looks) {
      fiber.stuck = Fiber::Stuck::kSpinning;
    } else if (streak.hogging_looks >= looks) {
      fiber.stuck = Fiber::Stuck::kHogging;
    }
  }
}

}  // namespace biopsy
