#include "ruby/cpu_time/thread_clocks.h"

#include <algorithm>

namespace biopsy::ruby {
namespace {

using State = WatchedThread::State;

constexpr size_t kMostClocks = 400;  // each takes two descriptors
constexpr int kClocksReadPerLook = 2;
constexpr int kClocksOpenedPerLook = 16;

// For so long after a thread has used or awaited a CPU, it is expected to do so again.
constexpr Duration kMemory = std::chrono::seconds(1);

// A thread that we never meet on a CPU is sampled where it waits for one.
constexpr int kMostUnfairLooks = 30;

}  // namespace

void ThreadClocks::update(const std::map<Address, WatchedThread>& threads, Duration now) {
  now_ = now;
  int opened = 0;
  for (const auto& [address, thread] : threads) {
    const bool holds_gvl = thread.state == State::kRunning;
    if (!holds_gvl && (thread.state != State::kOutsideGvl || opened >= kClocksOpenedPerLook))
      continue;
    if (clocks_.contains(thread.kernel_id)) continue;
    if (thread.kernel_id == 0 || clocks_.size() >= kMostClocks) {
      has_missed_ = true;
      continue;
    }
    ++opened;
    ThreadClock& clock = clocks_[thread.kernel_id];
    clock = {.kernel = kernel_.watch_thread(thread.kernel_id),
             .read_at = now,
             .used_at = now,
             .starved_at = now};
    if (clock.kernel) clock.turns = clock.kernel->turns().value_or(KernelThread::Turns());
  }

  for (int count = 0; count < kClocksReadPerLook && !clocks_.empty(); ++count) {
    const auto oldest =
        std::ranges::min_element(clocks_, {}, [](const auto& each) { return each.second.read_at; });
    if (now - oldest->second.read_at < interval_) break;
    if (!read(oldest->second)) clocks_.erase(oldest);
  }
}

bool ThreadClocks::read(ThreadClock& clock) const {
  clock.read_at = now_;
  const auto turns = clock.kernel ? clock.kernel->turns() : std::nullopt;
  if (!turns) {
    clock.used_at = now_;  // under a kernel that keeps no clocks, its state is all there is
    return clock.kernel && clock.kernel->state();
  }
  const Duration ran = turns->ran - clock.turns.ran;
  if (ran > Duration()) clock.used_at = now_;
  if ((turns->waited - clock.turns.waited) * 10 > ran) clock.starved_at = now_;
  clock.turns = *turns;
  return true;
}

bool ThreadClocks::is_runnable(const WatchedThread& thread) const {
  const bool holds_gvl = thread.state == State::kRunning;
  if (!holds_gvl && thread.state != State::kOutsideGvl) return false;
  const auto found = clocks_.find(thread.kernel_id);
  if (found == clocks_.end() || !found->second.kernel) return holds_gvl;
  const ThreadClock& clock = found->second;
  if (!holds_gvl && clock.read_at - clock.used_at > kMemory / 10) return false;
  const auto state = clock.kernel->state();
  return state && state->kind == KernelThread::State::Kind::kRunnable;
}

bool ThreadClocks::computes(const WatchedThread& thread) {
  if (!is_runnable(thread)) return false;
  const auto found = clocks_.find(thread.kernel_id);
  if (found == clocks_.end() || !found->second.kernel) return true;
  ThreadClock& clock = found->second;
  const bool is_fair = now_ - clock.starved_at > kMemory || clock.kernel->was_just_running();
  clock.unfair_looks = is_fair ? 0 : (clock.unfair_looks + 1) % kMostUnfairLooks;
  return clock.unfair_looks == 0;
}

std::optional<Duration> ThreadClocks::cpu_time(int kernel_id) const {
  const auto found = clocks_.find(kernel_id);
  if (found == clocks_.end() || !found->second.kernel) return std::nullopt;
  const auto turns = found->second.kernel->turns();
  return turns ? std::optional(turns->ran) : std::nullopt;
}

}  // namespace biopsy::ruby
