#include "crystal/cpu_time/sample_usage.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "crystal/cpu_time/allowance.h"
#include "crystal/cpu_time/thread_account.h"
#include "crystal/fibers/schedulers.h"
#include "crystal/symbols/symbolizer.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {
namespace {

using Doing = ThreadSight::Doing;
using Index = UsageMeter::Index;

// Run queues may be long, so reading them gets one part in so many of the time.
constexpr int kQueueThrift = 50;

class SamplingProbe : public UsageProbe {
 public:
  // The executable is found and opened now, since the target may be gone by the end.
  SamplingProbe(const Target& target, const std::string& symbols_file)
      : target_(target),
        modules_(target, target.recent_mappings(), symbols_file),
        layout_(require_layout(target, modules_)),
        executable_(*modules_.executable()),
        watch_(target, modules_, layout_),
        symbolizer_(modules_, executable_) {}

  void look(UsageMeter& meter, Duration now) override {
    std::set<Index> seen;
    bool is_stopped = false;
    for (const ThreadSight& sight : watch_.look()) {
      const Index thread = meter.thread(sight.id);
      if (!sight.name.empty()) meter.usage().threads[thread].name = sight.name;
      const Index fiber = sight.doing == Doing::kFiber ? index_of(meter, sight.fiber) : 0;
      accounts_.try_emplace(thread, thread).first->second.add(meter, sight, fiber, now);
      seen.insert(thread);
      is_stopped = is_stopped || sight.doing == Doing::kStopped;
    }
    close_accounts(meter, seen);

    if (meter.usage().observations++ == 0) last_look_ = now;
    const Duration gap = now - std::exchange(last_look_, now);
    const Duration covered = std::min(gap, ThreadAccount::kLongestGap);
    unseen_ += gap - covered;
    if (!is_stopped) unqueued_ += covered;
    queue_looks_.spend_on([&] { look_at_queues(meter); });
  }

  Usage finish(UsageMeter& meter, Duration now, Monitor& /*monitor*/) override {
    close_accounts(meter, {});
    Usage usage = std::move(meter).finish(now);
    usage.method = Usage::Method::kSamples;
    usage.source = target_.name();
    usage.knows_collector = watch_.knows_collector();
    usage.standard_library = symbolizer_.standard_library();
    add_spawn_sites(usage);
    add_notes(usage);
    return usage;
  }

 private:
  void close_accounts(UsageMeter& meter, const std::set<Index>& except) {
    for (auto each = accounts_.begin(); each != accounts_.end();) {
      if (except.contains(each->first)) {
        ++each;
        continue;
      }
      each->second.close(meter);
      waited_ += each->second.waited_for_cpu();
      each = accounts_.erase(each);
    }
  }

  Index index_of(UsageMeter& meter, const FiberIdentity& fiber) {
    FiberIdentity& known = at_address_[fiber.address];
    if (known == fiber) return meter.fiber(fiber.address);
    known = fiber;
    meter.forget_fiber(fiber.address);
    const Index index = meter.fiber(fiber.address);
    meter.usage().fibers[index].name = fiber.name;
    procs_.emplace_back(index, fiber.proc);
    return index;
  }

  // The meter would count a fiber as waiting until it is seen to run, which a short run never is.
  void look_at_queues(UsageMeter& meter) {
    const Duration weight = std::exchange(unqueued_, {});
    const CachedMemory heap(target_);
    const SchedulerSample sample = sample_schedulers(heap, layout_, {});
    knows_queues_ = knows_queues_ || sample.has_every_queue;
    for (const SampledScheduler& scheduler : sample.schedulers) {
      if (!scheduler.run_queue) continue;
      for (const Address address : *scheduler.run_queue) {
        const auto fiber = identify_fiber(heap, layout_.fiber, address);
        if (!fiber) continue;
        const Index index = index_of(meter, *fiber);
        std::optional<Duration>& runnable = meter.usage().fibers[index].runnable;
        runnable = runnable.value_or(Duration()) + weight;
      }
    }
  }

  void add_spawn_sites(Usage& usage) {
    std::unordered_map<Address, Frame> sites;
    for (const auto& [index, proc] : procs_) {
      FiberUsage& fiber = usage.fibers[index];
      if (knows_queues_ && !fiber.runnable) fiber.runnable = Duration();
      if (proc == layout_.main_proc || executable_.segment_at(proc) == nullptr) continue;
      const auto [site, is_new] = sites.try_emplace(proc);
      if (is_new) site->second = symbolizer_.site_of_block(proc);
      fiber.spawned_at = site->second;
    }
  }

  void add_notes(Usage& usage) const {
    const auto is_unnamed = [](const FiberUsage& fiber) { return !fiber.name; };
    const auto note = note_on_names(executable_, usage.standard_library);
    if (note && std::any_of(usage.fibers.begin(), usage.fibers.end(), is_unnamed)) {
      usage.notes.push_back(*note);
    }
    const Duration notable = usage.duration / 20;
    if (waited_ > notable) {
      usage.notes.push_back(fmt::format("Threads waited {} for a CPU, which counts for no fiber.",
                                        format_duration(waited_)));
    }
    if (unseen_ > notable) {
      usage.notes.push_back(fmt::format("biopsy was kept from looking for {}, which is left out.",
                                        format_duration(unseen_)));
    }
  }

  const Target& target_;
  Modules modules_;
  Layout layout_;
  const Module& executable_;
  ThreadWatch watch_;
  Symbolizer symbolizer_;

  std::unordered_map<Address, FiberIdentity> at_address_;
  std::vector<std::pair<Index, Address>> procs_;
  std::map<Index, ThreadAccount> accounts_;  // by thread
  Duration last_look_{};
  Allowance queue_looks_{kQueueThrift};
  Duration unqueued_{};  // the time that the next look at the queues stands for
  bool knows_queues_ = false;
  Duration waited_{};
  Duration unseen_{};
};

}  // namespace

std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                         Monitor& /*monitor*/) {
  return std::make_unique<SamplingProbe>(target, symbols_file);
}

}  // namespace biopsy::crystal
