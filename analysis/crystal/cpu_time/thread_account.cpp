#include "crystal/cpu_time/thread_account.h"

#include <algorithm>
#include <utility>

namespace biopsy::crystal {
namespace {

using Doing = ThreadSight::Doing;

// Gaps in a stretch are taken off its end, which may put the timeline out by so much.
constexpr Duration kMostDrift = std::chrono::milliseconds(50);

// Shorter waits for a CPU are mostly for our own looks, and would only cut up the timeline.
constexpr Duration kShortestWait = std::chrono::microseconds(200);

}  // namespace

void ThreadAccount::add(UsageMeter& meter, const ThreadSight& sight, UsageMeter::Index fiber,
                        Duration now) {
  const Duration gap = now - std::exchange(last_look_, now);
  if (open_) {
    open_->end += std::min(gap, kLongestGap);
    const bool has_waited = sight.waited_for_cpu >= kShortestWait && open_->doing != Doing::kIdle;
    const bool is_same = open_->doing == sight.doing && open_->fiber == fiber;
    if (is_same && !has_waited && now - open_->end < kMostDrift) return;
    const Duration waited = has_waited ? std::min(sight.waited_for_cpu, now) : Duration();
    waited_ += waited;
    settle(meter, now - waited);
  }
  open_ = {sight.doing, fiber, now, now};
}

void ThreadAccount::settle(UsageMeter& meter, Duration until) {
  // A wait that began before this stretch was first seen is owed by the one before. Left there, it
  // would favour the fibers that switch often.
  if (settled_ && settled_->ends_in_gap) {
    meter.lose(thread_, std::min(settled_->end, until));
  } else if (settled_ && std::min(settled_->end, until) < open_->start) {
    meter.hold(thread_, std::min(settled_->end, until));
  }
  switch (open_->doing) {
    case Doing::kFiber:
      meter.run(thread_, open_->fiber, open_->start);
      break;
    case Doing::kIdle:
      meter.idle(thread_, open_->start);
      break;
    case Doing::kCollecting:
      meter.collect(thread_, open_->start);
      break;
    case Doing::kStopped:
      meter.hold(thread_, open_->start);
      break;
    case Doing::kUnknown:
      meter.lose(thread_, open_->start);
      break;
  }
  settled_ = std::exchange(open_, std::nullopt);
  settled_->ends_in_gap = settled_->end < until;
  settled_->end = std::min(settled_->end, until);
}

void ThreadAccount::close(UsageMeter& meter) {
  if (!open_) return;
  settle(meter, last_look_);
  meter.lose(thread_, std::exchange(settled_, std::nullopt)->end);
}

}  // namespace biopsy::crystal
