#include "attach/stack_sampling/tap.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "attach/procfs/proc.h"
#include "attach/procfs/proc_thread.h"
#include "attach/stack_sampling/copy_stack.h"
#include "attach/stack_sampling/registers.h"
#include "attach/stack_sampling/running_stacks.h"
#include "base/text.h"

namespace biopsy::sampling {
namespace {

using Next = RunningStacks::Next;
using State = KernelThread::State;

constexpr Duration kListingInterval = std::chrono::milliseconds(250);

// Longer than this we were suspended, and nothing is known of that time.
constexpr Duration kLongestGap = std::chrono::seconds(1);

// The random bytes that the kernel gives each program, and so anew at an exec.
using Birthmark = std::array<uint64_t, 2>;

class Tap : public StackTap {
 public:
  Tap(const LocalProcess& process, const Plan& plan, std::unique_ptr<RunningStacks> running)
      : process_(process),
        is_wall_time_(plan.is_wall_time),
        period_(Duration(std::chrono::seconds(1)) / plan.rate),
        running_(std::move(running)),
        birthmark_at_(proc::auxiliary_value(process.pid(), AT_RANDOM).value_or(0)),
        birthmark_(process.read<Birthmark>(birthmark_at_)) {
    list_threads();
  }

  bool take(const Listener& listener) override {
    if (!is_running()) return false;
    const uint64_t periods = periods_since_last_look();
    periods_ += periods;
    if (is_wall_time_) {
      for (auto& [id, thread] : threads_) look_at(thread, periods, listener);
    }
    const Next next = collect(listener);
    if (next == Next::kListThreads || Clock::now() >= next_listing_) list_threads();
    return next != Next::kGiveUp;
  }

  // The code of a program that we started can still be read after its end.
  Summary finish(const Listener& listener) override {
    try {
      if (running_->keeps_time() && process_.try_read<Birthmark>(birthmark_at_) == birthmark_) {
        collect(listener);
      }
    } catch (const Error&) {
      if (is_running()) throw;
    }
    Summary summary = running_->summary();
    running_.reset();
    return summary;
  }

  uint64_t periods() const override { return periods_; }

  bool is_running() const override {
    Birthmark now{};
    proc::read_memory(process_.pid(), birthmark_at_, std::as_writable_bytes(std::span(now)));
    return now == birthmark_;
  }

 private:
  void list_threads() {
    const int pid = process_.pid();
    std::vector<int> ids = proc::threads(pid);
    if (!is_running()) return;  // keep what the threads left in their rings
    std::sort(ids.begin(), ids.end());
    std::erase_if(threads_, [&](const auto& each) {
      return !std::binary_search(ids.begin(), ids.end(), each.first);
    });
    for (const int id : ids) {
      if (!threads_.contains(id)) {
        if (proc::is_kernel_worker(pid, id)) continue;
        SampledThread thread{.id = id, .kernel = proc::open_thread(pid, id)};
        if (!thread.kernel) continue;
        // All the time of one that began after us is ours to count.
        if (has_listed_) thread.ran = Duration();
        charge_processor_time(thread);
        threads_.emplace(id, std::move(thread));
      }
      const auto name = read_whole_file(proc::path(pid, fmt::format("task/{}/comm", id)));
      if (name) threads_.at(id).name = trim(*name);
    }
    running_->follow(threads_);
    has_listed_ = true;
    next_listing_ = Clock::now() + kListingInterval;
  }

  void charge_processor_time(SampledThread& thread) const {
    if (is_wall_time_) return;
    const auto turns = thread.kernel->turns();
    if (turns && thread.ran) thread.owed += turns->ran - *thread.ran;
    if (!turns) thread.owed += period_;
    thread.ran = turns ? turns->ran : Duration();
  }

  Sample sample_of(const SampledThread& thread, const Registers& registers, Address start,
                   std::span<const std::byte> bytes) const {
    return {.thread = thread.id,
            .thread_name = thread.name,
            .is_main_thread = thread.id == process_.pid(),
            .registers = registers,
            .start = start,
            .bytes = bytes};
  }

  Next collect(const Listener& listener) {
    const bool is_timed = running_->keeps_time();
    return running_->collect(threads_, [&](SampledThread& thread, const Registers& registers,
                                           Address start, std::span<const std::byte> bytes) {
      if (!is_timed && !is_running()) return;
      if (!is_timed) charge_processor_time(thread);
      if (is_timed && !is_wall_time_) thread.owed = period_;
      Sample sample = sample_of(thread, registers, start, bytes);
      sample.periods = thread.owed / period_;
      thread.owed %= period_;
      if (sample.periods == 0) return;
      thread.blocked_at_turn.reset();
      listener(sample);
    });
  }

  // A late look stands for those that it replaced, unless a debugger may have held the process.
  uint64_t periods_since_last_look() {
    if (process_.stands_still()) return 1;
    const auto now = Clock::now();
    if (!looked_until_ || now - *looked_until_ > period_ + kLongestGap)
      looked_until_ = now - period_;
    const int64_t periods = (now - *looked_until_) / period_;
    *looked_until_ += periods * period_;
    return periods;
  }

  // A blocked thread's stack stands still, so it is good if the thread has had no turn meanwhile.
  // The time of one that runs, or waits for a processor, goes to the next stack that it is seen on.
  void look_at(SampledThread& thread, uint64_t periods, const Listener& listener) const {
    if (periods == 0) return;
    const auto turn = [&] {
      const auto turns = thread.kernel->turns();
      return turns ? std::optional(turns->count) : std::nullopt;
    };
    const std::optional<uint64_t> before = turn();
    const bool is_unmoved = before && before == thread.blocked_at_turn;
    if (!is_unmoved) {
      thread.blocked_at_turn.reset();
      const std::optional<State> state = thread.kernel->state();
      if (!state || state->kind == State::Kind::kStopped) return;
      const bool is_blocked = state->kind == State::Kind::kBlocked;
      if (is_blocked) copy_stack(process_.pid(), state->stack_pointer, thread.blocked_stack);
      if (!is_blocked || turn() != before || (!before && thread.kernel->state() != state)) {
        thread.owed += periods * period_;
        return;
      }
      if (thread.blocked_stack.empty() || !is_running()) return;
      thread.blocked_at_turn = before;
      thread.blocked_registers = registers_of_blocked(*state);
    }
    const Registers& registers = thread.blocked_registers;
    Sample sample = sample_of(thread, registers, registers.stack_pointer(), thread.blocked_stack);
    sample.periods = periods;
    sample.is_blocked = true;
    sample.is_unmoved = is_unmoved;
    listener(sample);
  }

  const LocalProcess& process_;
  bool is_wall_time_;
  Duration period_;
  std::unique_ptr<RunningStacks> running_;
  Address birthmark_at_;
  Birthmark birthmark_;
  SampledThreads threads_;
  bool has_listed_ = false;
  Clock::time_point next_listing_;
  uint64_t periods_ = 0;
  std::optional<Clock::time_point> looked_until_;
};

}  // namespace

std::unique_ptr<StackTap> open_tap(const LocalProcess& process, const StackTap::Plan& plan,
                                   const std::string& guardian) {
  std::string refusal;
  std::unique_ptr<RunningStacks> running = open_perf_stacks(process.pid(), plan, refusal);
  if (!running && guardian.empty()) {
    throw Error(fmt::format("under a debugger, only perf events can sample {}, but {}.",
                            process.name(), refusal),
                fmt::format("Or detach, and run `biopsy profile -p {}`, which can use brief stops.",
                            process.pid()));
  }
  if (!running) running = open_stopped_stacks(process, guardian, refusal);
  return std::make_unique<Tap>(process, plan, std::move(running));
}

}  // namespace biopsy::sampling
