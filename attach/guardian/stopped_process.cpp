#include "attach/guardian/stopped_process.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "attach/proc.h"
#include "attach/refusal.h"

namespace biopsy::guardian {
namespace {

using EventKind = Tracee::Event::Kind;

constexpr auto kLongestWaitForAnotherGuardian = std::chrono::seconds(10);
constexpr int kTriesWithoutTracer = 5;

}  // namespace

StoppedProcess::StoppedProcess(int pid, Duration limit) : pid_(pid) {
  seize_main_thread();
  std::vector<Tracee> running = seize_new_threads();
  running.emplace_back(pid_);
  start_ = Clock::now();
  deadline_ = start_ + limit;
  try {
    // Only once all known threads are still can none of them start another.
    for (; !running.empty(); running = seize_new_threads()) stop(running);
    std::stable_partition(stopped_.begin(), stopped_.end(),
                          [&](const Tracee& each) { return each.id() == pid_; });
    if (stopped_.empty() || stopped_.front().id() != pid_) throw process_exited(pid_);
  } catch (...) {
    release();
    throw;
  }
}

// The main thread is taken first and let go last, so it keeps two guardians apart.
void StoppedProcess::seize_main_thread() {
  const auto patience = Clock::now() + kLongestWaitForAnotherGuardian;
  for (int unexplained = 0; !Tracee(pid_).seize(Tracee::IfWeDie::kCarryOn); usleep(1000)) {
    const auto tracer = static_cast<int>(proc::status(pid_).number("TracerPid").value_or(0));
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
  for (const int id : proc::threads(pid_)) {
    const auto place = std::lower_bound(seen_.begin(), seen_.end(), id);
    if (place != seen_.end() && *place == id) continue;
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

Duration StoppedProcess::release() {
  for (; !stopped_.empty(); stopped_.pop_back()) stopped_.back().detach();
  return Clock::now() - start_;
}

}  // namespace biopsy::guardian
