#include "malloc/tracking/tracking_run.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "target/live_process.h"
#include "target/ticker.h"

namespace biopsy::native {

TrackingRun::TrackingRun(Target& target, const Modules& modules, const AllocationHooks::Plan& plan,
                         SampleTotals::Callers callers, Allocations& result, Monitor& monitor)
    : target_(target),
      result_(result),
      monitor_(monitor),
      totals_(std::move(callers)),
      unwinder_(make_unwinder(target, modules)),
      hooks_(require_running(target, "allocations can be tracked")
                 .hook_allocations(plan, *unwinder_, monitor)) {
  result.source = target.name();
  result.is_sampled = !plan.every;
}

Sampler TrackingRun::draining() {
  return {.interval = std::chrono::milliseconds(1), .tick = [this] {
            hooks_->drain(totals_);
            return true;
          }};
}

void TrackingRun::record(std::optional<Duration> duration,
                         const std::function<void()>& find_survivors) {
  const SampledRun run = target_.run_with(draining(), duration, monitor_);
  result_.exit_status = target_.exit_status();
  try {
    find_survivors();
  } catch (const Error& error) {
    monitor_.check();  // --timeout ends the command, not just this step
    hooks_->drain(totals_);
    hooks_->remove();
    result_.liveness_left_out = run.end == SampledRun::End::kExited && !target_.exit_status()
                                    ? "the process has exited."
                                    : error.what();
  }
  result_.profile.duration = run.elapsed;
  result_.samples = totals_.samples();
  result_.lost_samples = hooks_->lost();
  result_.pause += hooks_->pause();
  add_notes();
}

void TrackingRun::unhook_after(const std::function<void()>& work) {
  hooks_->stop_sampling();
  const Sampler sampler = draining();
  Ticker ticker(sampler);
  work();
  if (const std::exception_ptr failure = ticker.finish()) std::rethrow_exception(failure);
  hooks_->drain(totals_);
  hooks_->remove();
  if (hooks_->lapses() > 0) throw Error("the hooks were inert for a while.");
}

void TrackingRun::add_notes() {
  if (result_.lost_samples > 0) {
    result_.notes.push_back(fmt::format("{} could not be kept, so the figures are too low.",
                                        format_count(result_.lost_samples, "sample")));
  }
  if (hooks_->lapses() > 0) {
    result_.notes.emplace_back(
        "biopsy fell behind or was suspended, so some allocations were missed.");
  }
  if (target_.has_execed()) {
    result_.notes.emplace_back("The program replaced itself with another, which was not recorded.");
  }
}

}  // namespace biopsy::native
