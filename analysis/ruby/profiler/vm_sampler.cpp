#include "ruby/profiler/vm_sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace biopsy::ruby {
namespace {

using State = WatchedThread::State;

constexpr int kMostLooks = 3;
constexpr size_t kWaitersReadPerTick = 32;
constexpr size_t kMostFiberOwnersKept = 16'384;

bool may_be_compiled_code(const Mapping& mapping) {
  const std::string_view path = mapping.path;
  return mapping.executable && (path.empty() || path.starts_with("[anon") ||
                                path.find("_ruby_mjit") != std::string_view::npos);
}

}  // namespace

VmSampler::VmSampler(const Target& target, const Modules& modules, const ProfileOptions& options,
                     Recording& recording, Monitor& monitor)
    : target_(target),
      options_(options),
      recording_(recording),
      ruby_(target),
      roots_(find_vm_roots(target, ruby_, modules)),
      watcher_(target, ruby_, roots_),
      native_work_(target),
      reader_(target, ruby_, roots_, watcher_.collection_count(), recording.profile),
      owners_(target, ruby_, roots_, options, recording.profile) {
  if (options.mode == ProfileOptions::Mode::kWall && options.parked_fibers) {
    parked_.emplace(target, roots_, reader_, owners_, recording.profile, monitor);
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
    if (options_.mode == ProfileOptions::Mode::kCpu) {
      const Duration now = Clock::now() - start_;
      native_work_.update(watcher_.threads(), now, now - std::exchange(last_look_, now));
    }
    torn = 0;
    for (const auto& [address, thread] : watcher_.threads()) {
      if (!counts(thread)) continue;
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
  if (parked_) parked_->tick(watcher_.threads());

  if (rows_.size() > 2 * watcher_.threads().size()) {
    std::erase_if(rows_, [&](const auto& entry) { return entry.second.counted_at != ticks_; });
  }
}

bool VmSampler::counts(const WatchedThread& thread) const {
  if (options_.mode == ProfileOptions::Mode::kWall) return true;
  return thread.state == State::kRunning || native_work_.computes(thread);
}

bool VmSampler::sample(const WatchedThread& thread, Row& row) {
  if (thread.fiber_number == 0) return false;
  Profile& profile = recording_.profile;
  const bool runs = thread.state == State::kRunning;
  const bool may_reuse = row.waiting_at && row.fiber_number == thread.fiber_number && !runs &&
                         options_.mode == ProfileOptions::Mode::kWall;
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
  profile.add_owned(owner, stack, 1);
  ++samples_;
  return true;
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
  note(!has_symbols(), "The symbol table was not found, so C methods have no names.");
  note(native_work_.has_missed(),
       "The processor time of some threads could not be read, so any C code that they ran without "
       "the GVL is missing.");
  note(parked_ && parked_->has_missed_heap(),
       "The heap's pages were not found, so parked fibers may be missing.");
}

}  // namespace biopsy::ruby
