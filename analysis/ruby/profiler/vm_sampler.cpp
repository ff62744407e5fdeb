#include "ruby/profiler/vm_sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ruby/fibers/frame_values.h"
#include "target/live_process.h"

namespace biopsy::ruby {
namespace {

using State = WatchedThread::State;

constexpr int kMostLooks = 3;
constexpr Duration kClockInterval = std::chrono::milliseconds(40);
constexpr size_t kWaitersReadPerTick = 32;
constexpr size_t kMostFiberOwnersKept = 16'384;

}  // namespace

VmSampler::VmSampler(const Target& target, const Modules& modules, const ProfileOptions& options,
                     Recording& recording, Monitor& monitor)
    : target_(target),
      options_(options),
      recording_(recording),
      ruby_(target),
      roots_(find_vm_roots(target, ruby_, modules)),
      watcher_(target, ruby_, roots_),
      reader_(target, ruby_, roots_, watcher_.collection_count(), recording.profile),
      owners_(target, ruby_, roots_, options, recording.profile) {
  if (options.mode == ProfileOptions::Mode::kCpu) {
    // One that we started may have exited by now, and then has no threads to ask about.
    clocks_.emplace(dynamic_cast<const KernelThreads&>(target), kClockInterval);
    shares_.emplace(recording.profile, Duration(std::chrono::seconds(1)) / options.rate,
                    [this](int thread) { return clocks_->cpu_time(thread); });
    first_cpu_time_ = cpu_time_of_process();
  } else if (options.parked_fibers) {
    parked_.emplace(target, roots_, reader_, owners_, recording.profile, monitor);
  }
  if (options.by_request) {
    clocks_.emplace(dynamic_cast<const KernelThreads&>(target), kClockInterval);
    requests_.emplace(target, ruby_, roots_, recording);
  }
}

// A JIT may be switched on at any time, and listing many fibers' mappings takes long.
void VmSampler::look_for_jit() {
  const auto began = Clock::now();
  if (began < next_look_for_jit_) return;
  const bool has_jit = std::ranges::any_of(*target_.recent_mappings(), may_be_compiled_code);
  const Duration rest = std::max<Duration>(std::chrono::seconds(1), (Clock::now() - began) * 500);
  next_look_for_jit_ = has_jit ? Clock::time_point::max() : began + rest;
  if (has_jit) reader_.expect_compiled_code();
}

void VmSampler::tick() {
  look_for_jit();
  ++ticks_;
  // A thread that has left its fiber since the look is sampled on the next one.
  size_t torn = 1;  // if not even the threads can be read
  for (int look = 0; look < kMostLooks; ++look) {
    if (!watcher_.look()) continue;
    if (clocks_) clocks_->update(watcher_.threads(), Clock::now() - start_);
    torn = 0;
    for (const auto& [address, thread] : watcher_.threads()) {
      has_seen_holder_ = has_seen_holder_ || thread.state == State::kRunning;
      if (look == 0 && thread.state == State::kRunnable) ++times_runnable_;
      if (shares_ && !clocks_->computes(thread)) continue;
      Row& row = rows_[thread.number];
      if (row.counted_at == ticks_) continue;
      if (sample(thread, row)) {
        row.counted_at = ticks_;
      } else {
        ++torn;
      }
    }
    if (torn == 0) break;
  }
  recording_.torn_samples += torn;
  if (shares_) shares_->settle_some(Clock::now() - start_);
  if (parked_) parked_->tick(watcher_.threads());

  if (rows_.size() > 2 * watcher_.threads().size()) {
    std::erase_if(rows_, [&](const auto& entry) { return entry.second.counted_at != ticks_; });
  }
}

bool VmSampler::sample(const WatchedThread& thread, Row& row) {
  if (thread.fiber_number == 0) return false;
  Profile& profile = recording_.profile;
  const bool runs = thread.state == State::kRunning;
  const bool may_reuse = row.waiting_at && row.fiber_number == thread.fiber_number && !runs &&
                         !requests_ && options_.mode == ProfileOptions::Mode::kWall;
  // Where many threads wait, they take turns to be read.
  const size_t turns = watcher_.threads().size() / kWaitersReadPerTick + 1;
  StackId stack = row.waiting_at.value_or(kEmptyStack);
  if (!may_reuse || (ticks_ + thread.number) % turns == 0) {
    row.waiting_at.reset();
    const auto reading = reader_.read(thread.fiber.context, thread.address, row.trail);
    if (!reading) return false;
    stack = reading->stack;
    if (!reading->is_whole) ++shortened_samples_;
    if (!runs && reading->is_whole) row.waiting_at = stack;
  }
  const OwnerId owner = owner_of(thread, row);
  if (runs && watcher_.is_collecting()) {
    stack = profile.extend(stack, profile.intern(kCollectorFrame));
  }
  if (stack == kEmptyStack) return true;  // it has yet to run any Ruby, or has run its last
  if (shares_) {
    shares_->add(thread.kernel_id, owner, stack);
  } else if (requests_) {
    requests_->add(thread, row.trail, {owner, stack, activity_of(thread)});
  } else {
    profile.add_owned(owner, stack, 1);
  }
  ++samples_;
  return true;
}

// Empty for a wait that only its frames can tell.
std::string_view VmSampler::activity_of(const WatchedThread& thread) const {
  if (thread.state == State::kRunning && watcher_.is_collecting()) return kCollectorActivity;
  if (thread.state == State::kRunnable) return kGvlActivity;
  return clocks_->is_runnable(thread) ? kCpuActivity : "";
}

OwnerId VmSampler::owner_of(const WatchedThread& thread, Row& row) {
  const bool is_renamed = std::exchange(row.name, thread.name) != thread.name;
  if (row.fiber_number == thread.fiber_number && !is_renamed) return row.owner;
  if ((is_renamed && row.fiber_number != 0) || fiber_owners_.size() > kMostFiberOwnersKept) {
    fiber_owners_.clear();
  }
  row.fiber_number = thread.fiber_number;
  const auto [entry, is_new] = fiber_owners_.try_emplace(thread.fiber_number);
  if (is_new) entry->second = owners_.of(thread, thread.fiber);
  return row.owner = entry->second;
}

std::optional<Duration> VmSampler::cpu_time_of_process() const {
  const auto& process = dynamic_cast<const LiveProcess&>(target_);
  const auto usage = process.processes().usage(process.pid());
  return usage ? usage->cpu_time : std::nullopt;
}

void VmSampler::finish() {
  constexpr uint64_t kMostTornByChance = 2;
  if (samples_ == 0 && recording_.torn_samples > kMostTornByChance) {
    throw Error(
        fmt::format(
            "no stack of {} could be read: they are damaged, or laid out in an unknown way.",
            target_.name()),
        "See what `biopsy fibers` says of them.");
  }
  if (shares_) {
    shares_->settle_all();
    add_unsampled_time();
  }
  if (requests_) requests_->finish();
  add_notes();
}

void VmSampler::add_unsampled_time() {
  constexpr int64_t kLeastPeriods = 3;
  constexpr int64_t kLeastPercent = 5;
  const std::optional<Duration> last = cpu_time_of_process();
  if (!last || !first_cpu_time_) return;
  const Duration whole = *last - *first_cpu_time_;
  const Duration rest = whole - shares_->settled();
  const int64_t periods = rest * options_.rate / std::chrono::seconds(1);
  if (periods < kLeastPeriods || rest * 100 < whole * kLeastPercent) return;
  if (!has_seen_holder_ && times_runnable_ >= ticks_ && ticks_ >= kLeastPeriods) {
    throw Error(
        fmt::format("{} computes, but none of its threads shows as holding the GVL: that is "
                    "laid out in an unknown way.",
                    target_.name()),
        "Install its debug information, or give --symbols the unstripped libruby.");
  }
  Profile& profile = recording_.profile;
  profile.add_owned(profile.intern_owner({options_.process, "(other threads)", "(other threads)"}),
                    profile.extend(kEmptyStack, profile.intern(kUnsampledFrame)),
                    static_cast<double>(periods));
}

void VmSampler::add_notes() {
  const auto note = [&](bool applies, const std::string& text) {
    if (applies && std::ranges::count(recording_.notes, text) == 0) {
      recording_.notes.push_back(text);
    }
  };
  note(shortened_samples_ * 10 > samples_,
       fmt::format("In {}% of the samples the innermost calls ended too quickly to be read, and "
                   "count for their caller.",
                   shortened_samples_ * 100 / std::max<uint64_t>(samples_, 1)));
  note(!watcher_.knows_collector(),
       "This Ruby's collector cannot be seen, so its time counts for the code that set it off.");
  for (const std::string& each : roots_.unproven) note(true, each);
  note(!has_symbols(), "The symbol table was not found, so C methods have no names.");
  note(
      shares_ && clocks_->has_missed(),
      "The kernel's clocks of some threads could not be read, so their time is that for which they "
      "held the GVL.");
  note(parked_ && parked_->has_missed_heap(),
       "The heap's pages were not found, so parked fibers may be missing.");
}

}  // namespace biopsy::ruby
