#include "target/ticker.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/worker.h"

namespace biopsy {

void ask_for_short_turns() {
  struct {  // sched_attr, which older C libraries lack
    uint32_t bytes, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t turn_in_nanoseconds, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.turn_in_nanoseconds = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

Ticker::Ticker(const Sampler& sampler) : done_event_(eventfd(0, EFD_CLOEXEC)) {
  if (!sampler.tick) return;
  thread_ = start_worker([this, &sampler] {
    try {
      tick_until_done(sampler);
    } catch (...) {
      failure_ = std::current_exception();
    }
    is_done_ = true;
    eventfd_write(done_event_.number(), 1);
  });
  if (!thread_.joinable()) {
    throw Error("cannot start a thread to take samples.", "Raise the limit on tasks.");
  }
}

void Ticker::tick_until_done(const Sampler& sampler) {
  prctl(PR_SET_TIMERSLACK, 1);  // or else each wait may be 50 µs too long
  ask_for_short_turns();
  std::minstd_rand random(Clock::now().time_since_epoch().count());
  const int64_t spread = sampler.jittered ? sampler.interval.count() / 2 : 0;
  std::uniform_int_distribution<int64_t> jitter(-spread, spread);
  // Ticks that were missed lately are made up, but apart: a burst would sample one moment often.
  constexpr Duration kLongestArrears = std::chrono::milliseconds(25);
  auto scheduled = Clock::now();
  do {
    const Duration gap = sampler.interval + Duration(jitter(random));
    const auto now = Clock::now();
    scheduled = std::max(scheduled + gap, now - kLongestArrears);
    const auto due = std::max(scheduled, now + gap / 4);
    std::unique_lock lock(mutex_);
    if (wake_.wait_until(lock, due, [this] { return is_finishing_; })) return;
  } while (sampler.tick());
}

std::exception_ptr Ticker::finish() {
  {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  return failure_;
}

}  // namespace biopsy
