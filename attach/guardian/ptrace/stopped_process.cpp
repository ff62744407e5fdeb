#include "attach/guardian/ptrace/stopped_process.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "attach/guardian/channel.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"

namespace biopsy::guardian {
namespace {

using EventKind = Tracee::Event::Kind;

constexpr auto kLongestWaitForAnotherGuardian = std::chrono::seconds(10);
constexpr int kTriesWithoutTracer = 5;

}  // namespace

StoppedProcess::StoppedProcess(int pid, Duration limit, Extent extent)
    : pid_(pid), extent_(extent) {
  seize_main_thread();
  std::vector<Tracee> running = seize_new_threads();
  running.emplace_back(pid_);
  calls_.emplace(pid_, seen_);
  start_ = Clock::now();
  deadline_ = start_ + limit;
  try {
    // Only once all known threads are still can none of them start another.
    for (; !running.empty(); running = seize_new_threads()) stop(running);
    std::stable_partition(stopped_.begin(), stopped_.end(),
                          [&](const Tracee& each) { return each.id() == pid_; });
    if (stopped_.empty() || stopped_.front().id() != pid_) throw process_exited(pid_);
    calls_->note_stop();
  } catch (...) {
    release();
    throw;
  }
}

// The main thread is taken first and let go last, so it keeps two guardians apart.
void StoppedProcess::seize_main_thread() {
  const auto patience = Clock::now() + kLongestWaitForAnotherGuardian;
  for (int unexplained = 0; !Tracee(pid_).seize(Tracee::IfWeDie::kCarryOn); usleep(1000)) {
    const int tracer = proc::tracer_of(pid_);
    const bool is_ours = tracer != 0 && proc::status(tracer).text("Name") == kProcessName;
    // Another guardian may have left just now.
    if (is_ours ? Clock::now() > patience : ++unexplained > kTriesWithoutTracer) {
      throw explain_refusal(pid_);
    }
  }
  seen_.push_back(pid_);
}

std::vector<Tracee> StoppedProcess::seize_new_threads() {
  std::vector<Tracee> seized;
  if (extent_ == Extent::kMainThread) return seized;
  for (const int id : proc::threads(pid_)) {
    const auto place = std::lower_bound(seen_.begin(), seen_.end(), id);
    if ((place != seen_.end() && *place == id) || proc::is_kernel_worker(pid_, id)) continue;
    if (Tracee(id).seize(Tracee::IfWeDie::kCarryOn)) {
      seized.emplace_back(id);
      seen_.insert(place, id);
    } else if (proc::is_alive(id)) {  // one that is exiting answers EPERM too
      throw explain_refusal(id);
    }
  }
  return seized;
}

void StoppedProcess::stop(std::vector<Tracee> running) {
  for (const Tracee& tracee : running) tracee.interrupt();
  for (;;) {
    std::erase_if(running, [&](const Tracee& tracee) {
      const auto event = tracee.poll_event();
      if (!event) return false;
      if (event->kind == EventKind::kSignal) {
        // Deliver it; the thread then stops at its handler's first instruction.
        tracee.interrupt();
        tracee.resume(Tracee::Until::kSignal, event->signal);
        return false;
      }
      if (event->kind != EventKind::kExited) stopped_.push_back(tracee);
      return true;
    });
    if (running.empty()) return;
    if (Clock::now() > deadline_) {
      if (!proc::is_alive(pid_)) throw process_exited(pid_);
      throw Error(fmt::format("thread {} of process {} did not stop within {}: it is busy in the "
                              "kernel. The process carries on.",
                              running.front().id(), pid_, format_duration(deadline_ - start_)),
                  "Try again, or wait longer with --max-pause.");
    }
    wait_for_any_tracee(deadline_);
  }
}

std::vector<Thread> StoppedProcess::threads() const {
  std::vector<Thread> threads;
  threads.reserve(stopped_.size());
  for (const Tracee& tracee : stopped_) threads.push_back({tracee.id(), tracee.registers()});
  return threads;
}

void StoppedProcess::mend_call_of(const Tracee& tracee) const try {
  const auto write = [&](Address address, std::string_view bytes) { tracee.write(address, bytes); };
  if (const auto mended = calls_->mend({tracee.id(), tracee.registers()}, tracee, write)) {
    tracee.set_registers(*mended);
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it gets EINTR, or has ended
}

Duration StoppedProcess::release() {
  for (; !stopped_.empty(); stopped_.pop_back()) {
    mend_call_of(stopped_.back());
    stopped_.back().detach();
  }
  return Clock::now() - start_;
}

Duration estimate_stop(int pid) {
  return proc::thread_count(pid) * std::chrono::microseconds(30);
}

bool wait_until_untraced(int pid) {
  for (const auto end = Clock::now() + std::chrono::seconds(2); Clock::now() < end; usleep(5'000)) {
    std::set<int> tracers;
    for (const int thread : proc::threads(pid)) tracers.insert(proc::tracer_of(thread));
    tracers.erase(0);
    if (tracers.empty() || tracers.contains(getpid())) return tracers.empty();
  }
  return false;
}

}  // namespace biopsy::guardian
