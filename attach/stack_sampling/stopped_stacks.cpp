#include <fmt/core.h>

#include <algorithm>

#include "attach/guardian/client.h"
#include "attach/guardian/ptrace/stopped_process.h"
#include "attach/procfs/proc.h"
#include "attach/stack_sampling/copy_stack.h"
#include "attach/stack_sampling/running_stacks.h"
#include "base/numbers.h"

namespace biopsy::sampling {
namespace {

// Stops get at most one part in so many of the target's time.
constexpr int kThrift = 10;

// One stop over the limit may be the machine's doing. So many in a row will not be the last.
constexpr int kMostOverrunsInARow = 3;

class StoppedStacks : public RunningStacks {
 public:
  StoppedStacks(const LocalProcess& process, const std::string& guardian, std::string why_no_perf)
      : subject_{process.pid(), process.safeguards()},
        guardian_(guardian),
        why_no_perf_(std::move(why_no_perf)) {
    // Waits until the guardian is up: a program that we start would otherwise run unseen till then.
    Monitor silent;
    guardian_.request(guardian::Resume{}, silent);
  }

  bool keeps_time() const override { return false; }

  Next collect(SampledThreads& threads, const OnStack& on_stack) override {
    if (Clock::now() < next_stop_) return Next::kCarryOn;
    std::vector<int> runnable;
    for (const auto& [id, thread] : threads) {
      const auto state = thread.kernel->state();
      if (state && state->kind == KernelThread::State::Kind::kRunnable) runnable.push_back(id);
    }
    // Nothing announces a new thread, and it may be the only one that runs.
    const bool knows_all = proc::thread_count(subject_.pid) == threads.size();
    const Next next = knows_all ? Next::kCarryOn : Next::kListThreads;
    if (runnable.empty()) return next;

    std::vector<Thread> stopped;
    try {
      stopped = stop_and_copy(runnable);
    } catch (const Error& error) {
      if (!proc::has_memory(subject_.pid)) return Next::kGiveUp;
      ended_by_ = error.what();
      return Next::kGiveUp;
    }
    for (size_t index = 0; index < stopped.size(); ++index) {
      const Copied& copy = copies_[index];
      on_stack(threads.at(stopped[index].id), stopped[index].registers, copy.start, copy.bytes);
    }
    if (overruns_in_a_row_ == kMostOverrunsInARow) {
      ended_by_ = "stops kept taking longer than --max-pause allows.";
      return Next::kGiveUp;
    }
    return next;
  }

  StackTap::Summary summary() const override {
    StackTap::Summary summary{.pause = paused_};
    summary.notes.push_back(
        stops_ == 0
            ? "Sampled by brief stops, whenever a thread runs."
            : fmt::format(
                  "Sampled by {}, which held the process for {} in all and {} at most. They are "
                  "spaced to "
                  "take no more than {}% of its time, so one may count for several samples.",
                  format_count(stops_, "brief stop"), format_duration(paused_),
                  format_duration(longest_), 100 / kThrift));
    summary.notes.push_back(fmt::format("Perf events would need no stop, but {}.", why_no_perf_));
    if (!ended_by_.empty()) summary.notes.push_back("Sampling ended early: " + ended_by_);
    return summary;
  }

 private:
  struct Copied {
    Address start;
    std::vector<std::byte> bytes;
  };

  // Gives those of the `wanted` threads that still ran, in the order of copies_.
  std::vector<Thread> stop_and_copy(const std::vector<int>& wanted) {
    Monitor silent;
    auto threads = guardian_.request(guardian::Stop{subject_}, silent);
    std::erase_if(threads, [&](const Thread& thread) {
      return thread.registers.is_blocked() ||
             !std::binary_search(wanted.begin(), wanted.end(), thread.id);
    });
    if (copies_.size() < threads.size()) copies_.resize(threads.size());
    for (size_t index = 0; index < threads.size(); ++index) {
      const Registers& registers = threads[index].registers;
      Copied& copy = copies_[index];
      // What lies below the stack pointer may not be mapped yet.
      for (const Address start : {registers.start_of_live_stack(), registers.stack_pointer()}) {
        copy.start = start;
        copy_stack(subject_.pid, start, copy.bytes);
        if (!copy.bytes.empty()) break;
      }
    }
    auto resumed = guardian_.request(guardian::Resume{}, silent);
    const auto pause = resumed.pause;
    const bool was_held = resumed.was_held;
    count_stop(was_held ? pause : subject_.longest_stop());
    return was_held ? threads : std::vector<Thread>();
  }

  // Time not spent earlier pays for a slow stop, so that one of them leaves no long gap.
  void count_stop(Duration pause) {
    constexpr Duration kMostSaved = std::chrono::milliseconds(100);
    ++stops_;
    paused_ += pause;
    longest_ = std::max(longest_, pause);
    overruns_in_a_row_ = pause > subject_.safeguards.max_pause ? overruns_in_a_row_ + 1 : 0;
    next_stop_ = std::max(next_stop_, Clock::now() - pause - kMostSaved) + kThrift * pause;
  }

  guardian::Subject subject_;
  guardian::Client guardian_;
  std::string why_no_perf_;
  std::vector<Copied> copies_;
  Clock::time_point next_stop_ = Clock::now();
  uint64_t stops_ = 0;
  Duration paused_{};
  Duration longest_{};
  int overruns_in_a_row_ = 0;
  std::string ended_by_;
};

}  // namespace

std::unique_ptr<RunningStacks> open_stopped_stacks(const LocalProcess& process,
                                                   const std::string& guardian,
                                                   const std::string& why_no_perf) {
  process.check_stop(guardian::estimate_stop(process.pid()));
  return std::make_unique<StoppedStacks>(process, guardian, why_no_perf);
}

}  // namespace biopsy::sampling
