#include "attach/targets/ptrace_target.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/allocation_hooks/hooks.h"
#include "attach/procfs/proc.h"
#include "attach/targets/guarded_copy.h"
#include "attach/targets/guarded_injector.h"
#include "attach/targets/refusal.h"
#include "attach/targets/stub.h"
#include "attach/trace_relay/control.h"
#include "attach/undo/process_locks.h"
#include "attach/undo/undo_store.h"
#include "target/ticker.h"

namespace biopsy {

void PtraceTarget::check_stop_of_all_threads() const {
  safeguards().check_pause(guardian::estimate_stop(pid()), "stopping " + name());
}

void PtraceTarget::expect_stop() {
  if (!next_guardian_) next_guardian_ = std::make_unique<guardian::Client>(executable());
}

Duration PtraceTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  check_stop_of_all_threads();
  Monitor silent;
  const guardian::Subject subject{pid(), safeguards()};
  expect_stop();
  const std::unique_ptr<guardian::Client> guardian = std::move(next_guardian_);
  auto stopped = guardian->request(guardian::Stop{subject}, silent);
  take_sample(stopped);
  auto resumed = guardian->request(guardian::Resume{}, silent);
  const auto pause = resumed.pause;
  if (!resumed.was_held) {
    throw Error(fmt::format("{} was let go after {}, before all of it had been read.", name(),
                            format_duration(subject.longest_stop())),
                "Try again when this machine is less busy, or raise --max-pause.");
  }
  return pause;
}

// Ctrl-C ends the wait too. Before Linux 5.3 there is no pidfd, and an exit is seen a stretch
// later.
SampledRun::End PtraceTarget::run_briefly(Duration at_most, const Ticker& ticker) {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid(), 0)));
  if (!process && errno == ESRCH) return SampledRun::End::kExited;
  pollfd events[] = {{process.number(), POLLIN}, {ticker.done_event().number(), POLLIN}};
  const timespec timeout = as_timespec(at_most);
  ppoll(events, std::size(events), &timeout, nullptr);
  return SampledRun::End::kElapsed;
}

std::unique_ptr<Copy> PtraceTarget::make_copy(Monitor& monitor) {
  Descriptor turn = wait_for_turn(pid(), monitor);
  check_cost_of_copy(safeguards());
  auto copy = std::make_unique<GuardedCopy>(
      executable(), std::move(turn), [this](Address at) { return original_code(at, *this); },
      monitor);
  copy->begin(guardian::MakeCopy{subject_with_stub(), tracer_for_copy_of(pid())});
  safeguards().warn_if_over(copy->pause(), monitor);
  return copy;
}

void PtraceTarget::require_not_suspended() const {
  if (!proc::status(pid()).text("State").starts_with('T')) return;
  throw Error(name() + " is suspended, so it cannot run code for us.",
              "Leave out --in-place, or resume it with: kill -CONT " + std::to_string(pid()));
}

Clearance PtraceTarget::check_intrusion(Intrusion intrusion) {
  if (intrusion == Intrusion::kInPlace) require_not_suspended();
  if (intrusion == Intrusion::kHooks) agent::check_cost(*this, pid());
  if (intrusion == Intrusion::kHooks || intrusion == Intrusion::kPipe) open_private_folder();
  const Duration estimate =
      intrusion == Intrusion::kCopy ? check_cost_of_copy(safeguards()) : Duration();
  if (intrusion != Intrusion::kInPlace) check_stop_of_all_threads();
  Monitor silent;
  guardian::Client guardian(executable());
  auto answer = guardian.request(guardian::Check{subject_with_stub(), intrusion}, silent);
  return {answer.pause, estimate};
}

std::unique_ptr<AllocationHooks> PtraceTarget::hook_allocations(const AllocationHooks::Plan& plan,
                                                                Unwinder& unwinder,
                                                                Monitor& monitor) {
  return agent::hook_allocations({*this, subject_with_stub(), executable()}, plan, unwinder,
                                 monitor);
}

std::shared_ptr<TraceRelay> PtraceTarget::open_trace_relay() {
  return tracing::open_control({*this, {pid(), safeguards()}, executable()});
}

std::unique_ptr<Injector> PtraceTarget::open_injector(Monitor& monitor) {
  require_not_suspended();
  auto injector = std::make_unique<GuardedInjector>(executable(), wait_for_turn(pid(), monitor),
                                                    subject_with_stub(), monitor);
  remove_stale_breakpoint(*this, *injector);
  return injector;
}

}  // namespace biopsy
