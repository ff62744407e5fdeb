#include "workflows/fibers/fiber_looks.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "fibers/verdicts/never_wakes.h"
#include "runtime/crash.h"

namespace biopsy {
namespace {

constexpr int kMostLooks = 20;

// A crash may have wrecked the runtime's records, and is still worth telling of.
FiberSnapshot read_fibers_or_crash(const FiberReader& reader, Target& target,
                                   const FiberOptions& options, Monitor& monitor) try {
  return reader.read_fibers(target, options, monitor);
} catch (const Error& error) {
  const Death* death = death_of(target);
  if (death == nullptr || options.serving_only) throw;
  monitor.check();
  FiberSnapshot snapshot{.source = target.name()};
  snapshot.notes.emplace_back(
      trim(fmt::format("The fibers are unknown: {} {}", error.what(), error.next_step())));
  add_crash(target, stack_at_death(target, Modules(target, options.symbols_file), *death),
            snapshot);
  return snapshot;
}

}  // namespace

FiberLooks::FiberLooks(const Runtime& runtime, Target& target, FiberOptions options,
                       Monitor& monitor)
    : target_(target),
      reader_(runtime.require<FiberReader>(target)),
      options_(std::move(options)),
      monitor_(monitor) {}

FiberSnapshot FiberLooks::look(bool with_reachability, bool is_shown) {
  FiberOptions options = options_;
  options.reachability = options.reachability && with_reachability;
  if (!is_shown) {
    // The first of several dates the requests that have no age of their own.
    options.requests =
        std::min(options.requests, looks_ == 0 ? RequestDetail::kNames : RequestDetail::kNone);
    options.wants_locals = nullptr;
  }
  FiberSnapshot snapshot = reader_.read_fibers(target_, options, monitor_);
  find_deadlocks(snapshot);
  if (options.requests != RequestDetail::kNone) ages_.complete(snapshot, target_);
  if (looks_ < BusyFibers::kLeastLooks) ++looks_;
  busy_.add_look(snapshot);
  waits_.add_look(snapshot);
  return snapshot;
}

FiberSnapshot FiberLooks::look_once(RequestAges* ages) {
  FiberSnapshot snapshot = read_fibers_or_crash(reader_, target_, options_, monitor_);
  find_deadlocks(snapshot);
  (ages != nullptr ? *ages : ages_).complete(snapshot, target_);
  snapshot.maybe_blocked = LastingWaits::count_blocked(snapshot);
  snapshot.busy_check_left_out = target_.is_live() ? "it takes several looks, such as -d 2s gives."
                                                   : "a core is a single look.";
  return snapshot;
}

void spread_looks(Turns& turns, Duration duration, const std::function<void(size_t)>& look_early) {
  const auto end = Clock::now() + duration;
  for (int looks = 1; looks < kMostLooks; ++looks) {
    if (looks >= BusyFibers::kLeastLooks && Clock::now() >= end) break;
    turns.each(look_early);
    const Duration rest = (end - Clock::now()) / (kMostLooks - looks);
    if (!turns.let_run(std::max<Duration>(rest, duration / kMostLooks))) break;
  }
}

FiberSnapshot FiberLooks::look_for(Duration duration) {
  Turns turns(target_, monitor_);
  spread_looks(turns, duration, [&](size_t /*index*/) { look_early(); });
  return look_last();
}

void FiberLooks::look_early() {
  early_pause_ += look(false, false).pause;
  ++early_looks_;
}

FiberSnapshot FiberLooks::look_last() {
  FiberSnapshot snapshot = look(true, true);
  const int looks = std::exchange(early_looks_, 0) + 1;
  snapshot.pause += std::exchange(early_pause_, {});
  snapshot.looks = looks;
  busy_.judge(snapshot, looks);
  waits_.judge(snapshot, looks);
  if (looks < BusyFibers::kLeastLooks)
    snapshot.busy_check_left_out = "the program stopped too soon.";
  return snapshot;
}

FiberSnapshot FiberLooks::look_at_gvl() {
  FiberSnapshot first = look(false, false);
  if (!target_.is_live() || std::ranges::none_of(first.fibers, blocks_gvl)) return first;
  FiberSnapshot last = look_for(std::chrono::seconds(1));
  last.pause += first.pause;
  return last;
}

FiberSnapshot FiberLooks::look_again(bool with_reachability) {
  FiberSnapshot snapshot = look(with_reachability, true);
  if (!with_reachability) snapshot.reachability_left_out = "--watch makes no copies.";

  const auto earlier = std::exchange(never_waking_, {});
  for (Fiber& fiber : snapshot.fibers) {
    const auto known = earlier.find(fiber.id);
    if (fiber.stuck == Fiber::Stuck::kNo && known != earlier.end() &&
        waits_alike(known->second, fiber)) {
      fiber.stuck = Fiber::Stuck::kNeverWakes;
    }
    if (fiber.stuck == Fiber::Stuck::kNeverWakes) never_waking_.emplace(fiber.id, fiber);
  }
  busy_.judge(snapshot, BusyFibers::kLeastLooks);
  waits_.judge(snapshot, BusyFibers::kLeastLooks);
  return snapshot;
}

bool FiberLooks::is_in_doubt(const FiberSnapshot& latest) const {
  return looks_ < BusyFibers::kLeastLooks &&
         (busy_.was_any_busy_in(looks_) || LastingWaits::count_blocked(latest) > 0);
}

}  // namespace biopsy
