#include "attach/launch/launched_target.h"

#include "target/copy.h"
#include "target/injector.h"

namespace biopsy {

using namespace std::chrono_literals;

// Once it has ended it has no threads, and its memory stands still anyway.
Duration LaunchedTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  bool is_taken = false;
  Duration pause{};
  try {
    if (is_live()) {
      pause = PtraceTarget::while_stopped([&](const std::vector<Thread>& threads) {
        is_taken = !has_execed();  // or else these are another program's
        if (is_taken) take_sample(threads);
      });
    }
  } catch (const Error&) {
    if (is_taken || !child_->await_exit(1s)) throw;
  }
  if (!is_taken) take_sample({});
  return pause;
}

void LaunchedTarget::follow_closely(Duration stretch) {
  outlasts_exec_ = true;
  PtraceTarget::follow_closely(stretch);
}

void LaunchedTarget::check_stop(Duration estimate) const {
  if (is_live()) PtraceTarget::check_stop(estimate);
}

// Ctrl-C has reached the program too. Most then exit, and the caller is spared that race.
SampledRun LaunchedTarget::run_with(const Sampler& sampler, std::optional<Duration> duration,
                                    Monitor& monitor) {
  const SampledRun run = PtraceTarget::run_with(sampler, duration, monitor);
  if (run.end == SampledRun::End::kInterrupted) child_->await_exit(250ms);
  return run;
}

// Released only here, so that the ticks have begun.
SampledRun::End LaunchedTarget::run_briefly(Duration at_most, const Ticker& ticker) {
  child_->release();
  return has_ended() ? SampledRun::End::kExited : PtraceTarget::run_briefly(at_most, ticker);
}

void LaunchedTarget::require_live() const {
  if (is_live()) return;
  throw Error(name() + (has_execed() ? " has become another program" : " has exited") +
              ", so it can only be read.");
}

std::unique_ptr<Copy> LaunchedTarget::make_copy(Monitor& monitor) {
  require_live();
  return PtraceTarget::make_copy(monitor);
}

Clearance LaunchedTarget::check_intrusion(Intrusion intrusion) {
  require_live();
  return PtraceTarget::check_intrusion(intrusion);
}

std::unique_ptr<Injector> LaunchedTarget::open_injector(Monitor& monitor) {
  require_live();
  return PtraceTarget::open_injector(monitor);
}

}  // namespace biopsy
