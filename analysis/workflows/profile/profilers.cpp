#include "workflows/profile/profilers.h"

#include <fmt/core.h>

#include <cmath>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/merge.h"

namespace biopsy {
namespace {

constexpr Duration kServiceInterval = std::chrono::milliseconds(200);
constexpr size_t kLongestTitle = 48;

// A server that forks for each job would otherwise take more memory with each.
constexpr uint64_t kMostProcessLabels = 200;

}  // namespace

Recording Profilers::blank() const {
  Recording recording;
  recording.mode = plan_.options.mode == ProfileOptions::Mode::kCpu ? "cpu" : "wall";
  if (!plan_.is_exact) recording.period = plan_.period();
  return recording;
}

void Profilers::check(const Runtime& runtime, const Target& target) const {
  if (plan_.is_exact) {
    runtime.require<CallCounter>(target);
  } else {
    runtime.require<StackProfiler>(target);
  }
}

void Profilers::take(int pid, std::shared_ptr<Target> target, const Runtime& runtime) {
  Target& taken = *target;
  auto active = std::make_unique<Active>(
      Active{.target = std::move(target),
             .program = processes_.program_id(pid),
             .label = fmt::format("{} {}", pid, shorten(processes_.title(pid), kLongestTitle)),
             .recording = blank()});
  active->options = plan_.options;
  active->options.process = active->label;
  active->profiler = plan_.is_exact ? runtime.require<CallCounter>(taken).open_counter(
                                          taken, active->options, active->recording, monitor_)
                                    : runtime.require<StackProfiler>(taken).open_sampler(
                                          taken, active->options, active->recording, monitor_);
  ++programs_taken_;
  const std::lock_guard lock(mutex_);
  active_[pid] = std::move(active);
}

void Profilers::tick() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  bool has_looked = false;
  bool needs_every_tick = false;
  for (const auto& [pid, active] : active_) {
    if (active->has_stopped) continue;
    has_looked = true;
    try {
      active->has_stopped = !active->profiler->tick();
      needs_every_tick = needs_every_tick || !active->profiler->makes_up_for_missed_ticks();
    } catch (const Error& error) {
      active->has_stopped = true;
      active->failure = error;
    }
  }
  if (!has_looked) return last_tick_.reset();
  ++ticks_;
  time_ticking_ += last_tick_ && needs_every_tick ? now - *last_tick_ : plan_.period();
  last_tick_ = now;
}

void Profilers::meanwhile() {
  const bool is_due = Clock::now() >= next_service_;
  if (is_due) next_service_ = Clock::now() + kServiceInterval;
  std::vector<int> stopped;
  for (const auto& [pid, active] : active_) {
    const std::lock_guard lock(mutex_);
    try {
      if (is_due && !active->has_stopped) active->profiler->meanwhile(monitor_);
    } catch (const Error& error) {
      active->has_stopped = true;
      active->failure = error;
    }
    if (active->has_stopped) stopped.push_back(pid);
  }
  for (const int pid : stopped) drop(pid);
}

void Profilers::drop(int pid) {
  std::unique_lock lock(mutex_);
  const auto entry = active_.extract(pid);
  lock.unlock();
  if (!entry) return;
  Active& active = *entry.mapped();
  try {
    active.profiler->finish(monitor_);
  } catch (const Error& error) {
    if (!active.failure) active.failure = error;
    active.is_incomplete = true;
  } catch (const Cancelled&) {
    keep(pid, active);
    throw;
  }
  keep(pid, active);
}

// A read that fails because the program has gone is no news.
void Profilers::keep(int pid, Active& active) {
  const bool goes_on = processes_.program_id(pid) == active.program;
  has_given_up_ = active.has_stopped && goes_on;
  const bool was_too_brief = !goes_on && active.recording.profile.weighted_stacks().empty();
  if (was_too_brief && programs_taken_ > 1) active.recording.notes.clear();
  if (active.is_incomplete && was_too_brief) unread_ = active.failure;
  if (!active.is_incomplete) has_read_any_ = true;
  if (active.failure && (goes_on || (active.is_incomplete && !was_too_brief))) {
    breakdown_ = active.failure;
    active.recording.notes.push_back(
        fmt::format("The profile of process {} ends early: {}", pid, active.failure->what()));
  }
  if (plan_.tells_processes_apart && !active.failure && !was_too_brief)
    finished_.profiled_pids.push_back(pid);
  const bool is_labelled = plan_.tells_processes_apart || ++programs_kept_ <= kMostProcessLabels;
  merge_into(finished_, active.recording, is_labelled ? active.label : "(other processes)");
}

bool Profilers::has_all_calls() const {
  return plan_.options.most_calls && finished_.call_durations.size() >= *plan_.options.most_calls;
}

Recording Profilers::so_far() {
  Recording recording = blank();
  merge_into(recording, finished_);
  for (const auto& [pid, active] : active_) {
    const std::lock_guard lock(mutex_);
    merge_into(recording, active->recording, active->label);
    recording.ticks = ticks_;
  }
  return recording;
}

Recording Profilers::finish() {
  while (!active_.empty()) drop(active_.begin()->first);
  finished_.ticks = ticks_;
  if (!plan_.is_exact) note_missed_ticks();
  return std::move(finished_);
}

// The jitter alone may leave the count short by about its square root.
void Profilers::note_missed_ticks() {
  const auto due = static_cast<double>(time_ticking_ / plan_.period());
  const double missed = due - static_cast<double>(ticks_);
  if (missed <= 0.05 * due || missed <= std::sqrt(due)) return;
  finished_.notes.push_back(
      fmt::format("Only {} of about {} looks were made, as biopsy could not keep up or the process "
                  "was held. Times are too low by as much; a lower `profile --rate` may help.",
                  format_count(ticks_), format_count(rounded(due))));
}

}  // namespace biopsy
