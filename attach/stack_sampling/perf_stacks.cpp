#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <set>

#include "attach/procfs/proc.h"
#include "attach/stack_sampling/perf_clock.h"
#include "attach/stack_sampling/running_stacks.h"
#include "base/numbers.h"

namespace biopsy::sampling {
namespace {

// A ring holds an eighth of a second, while all of them together stay near this much.
constexpr size_t kBytesOfAllRings = 64 << 20;
constexpr size_t kRingBytesPerHertz = 8 << 10;
constexpr size_t kModestRing = 512 << 10;
constexpr size_t kLargestRing = 8 << 20;

std::string explain_refusal_of_perf(int error) {
  if (error == ENOMEM) return "no memory may be locked for them; raise `ulimit -l`";
  if (error != EACCES && error != EPERM) return "the kernel answers: " + describe_errno(error);
  return "they are not allowed; run as root or set kernel.perf_event_paranoid to 2 or less, and "
         "give a container CAP_PERFMON";
}

class PerfStacks : public RunningStacks {
 public:
  explicit PerfStacks(const StackTap::Plan& plan)
      : rate_(plan.rate), settings_{.period = Duration(std::chrono::seconds(1)) / plan.rate} {}

  // False, with errno set, if it cannot be sampled.
  bool add(int thread, size_t thread_count) {
    const size_t share = kBytesOfAllRings / std::max(thread_count, clocks_.size() + 1);
    settings_.ring_bytes = std::bit_floor(
        std::clamp(std::min(rate_ * kRingBytesPerHertz, share), kModestRing, kLargestRing));
    auto clock = PerfClock::open(thread, settings_);
    if (!clock && errno == EACCES && clocks_.empty() && settings_.counts_kernel) {
      settings_.counts_kernel = false;
      clock = PerfClock::open(thread, settings_);
    }
    if (!clock) return false;
    clocks_[thread] = std::move(clock);
    return true;
  }

  bool keeps_time() const override { return true; }

  void follow(const SampledThreads& threads) override {
    std::erase_if(clocks_, [&](const auto& each) { return !threads.contains(each.first); });
    std::erase_if(refused_, [&](int id) { return !threads.contains(id); });
    for (const auto& [id, thread] : threads) {
      if (clocks_.contains(id) || refused_.contains(id)) continue;
      if (add(id, threads.size()) || errno == ESRCH) continue;
      last_error_ = errno;
      refused_.insert(id);
      ++refusals_;
    }
  }

  Next collect(SampledThreads& threads, const OnStack& on_stack) override {
    Next next = Next::kCarryOn;
    for (const auto& [id, clock] : clocks_) {
      const auto thread = threads.find(id);
      if (thread == threads.end()) continue;
      const PerfClock::News news =
          clock->drain([&](const Registers& registers, std::span<const std::byte> stack) {
            on_stack(thread->second, registers, registers.stack_pointer(), stack);
          });
      lost_ += news.lost;
      if (news.threads_changed) next = Next::kListThreads;
    }
    return next;
  }

  StackTap::Summary summary() const override {
    std::vector<std::string> notes{"Sampled by perf events, with no stop."};
    if (!settings_.counts_kernel) {
      notes.emplace_back(
          "Processor time in the kernel is left out. To count it, run as root or "
          "set kernel.perf_event_paranoid to 1.");
    }
    if (lost_ > 0) {
      notes.push_back(
          fmt::format("biopsy fell behind and lost {}; a lower `profile --rate` avoids that.",
                      format_count(lost_, "sample")));
    }
    if (refusals_ > 0) {
      notes.push_back(fmt::format("The profile lacks {}, for want of perf events: {}.",
                                  format_count(refusals_, "thread"),
                                  explain_refusal_of_perf(last_error_)));
    }
    return {.notes = std::move(notes)};
  }

 private:
  size_t rate_;
  PerfClock::Settings settings_;
  std::map<int, std::unique_ptr<PerfClock>> clocks_;
  std::set<int> refused_;
  uint64_t refusals_ = 0;
  int last_error_ = 0;
  uint64_t lost_ = 0;
};

}  // namespace

std::unique_ptr<RunningStacks> open_perf_stacks(int pid, const StackTap::Plan& plan,
                                                std::string& refusal) {
  if (const char* off = std::getenv("BIOPSY_NO_PERF_EVENTS"); off != nullptr && *off != '\0') {
    refusal = "BIOPSY_NO_PERF_EVENTS is set";
    return nullptr;
  }
  auto stacks = std::make_unique<PerfStacks>(plan);
  if (stacks->add(pid, proc::threads(pid).size())) return stacks;
  refusal = explain_refusal_of_perf(errno);
  return nullptr;
}

}  // namespace biopsy::sampling
