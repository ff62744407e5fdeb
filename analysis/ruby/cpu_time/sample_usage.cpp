#include "ruby/cpu_time/sample_usage.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "ruby/cpu_time/thread_clocks.h"
#include "ruby/fibers/backtraces.h"

namespace biopsy::ruby {
namespace {

using Index = UsageMeter::Index;
using State = WatchedThread::State;

// After a longer gap, the look before it stands for one usual interval, and the rest is nobody's.
constexpr Duration kLongestGap = std::chrono::milliseconds(10);
constexpr Duration kUsualGap = std::chrono::milliseconds(1);

constexpr Duration kClockInterval = std::chrono::milliseconds(8);

class SampledUsage : public UsageProbe {
 public:
  SampledUsage(const Target& target, const std::string& symbols_file)
      : SampledUsage(target, Modules(target, symbols_file)) {}

  void look(UsageMeter& meter, Duration now) override {
    close_interval(meter, now);
    if (watcher_.look()) ++meter.usage().observations;
    clocks_.update(watcher_.threads(), now);
    for (const auto& [address, thread] : watcher_.threads()) account(meter, thread, now);
    std::erase_if(rows_, [&](const auto& entry) {
      if (entry.second.seen_at != now) meter.lose(entry.second.index, now);
      return entry.second.seen_at != now;
    });
  }

  Usage finish(UsageMeter& meter, Duration now, Monitor& /*monitor*/) override {
    close_interval(meter, now);
    Usage usage = std::move(meter).finish(now);
    usage.method = Usage::Method::kSamples;
    usage.source = target_.name();
    usage.knows_collector = watcher_.knows_collector();
    if (unseen_ * 20 > now) {
      usage.notes.push_back(
          fmt::format("biopsy could not look for {} ms, which count for no fiber.",
                      std::chrono::duration_cast<std::chrono::milliseconds>(unseen_).count()));
    }
    if (clocks_.has_missed()) {
      usage.notes.emplace_back(
          "The processor time of some threads could not be read, so any C code that they ran "
          "without the GVL counts as idle.");
    }
    return usage;
  }

 private:
  struct Row {
    Index index = 0;
    Duration seen_at{};
    std::optional<Address> name;  // the String that was read last
    std::optional<Index> root_fiber;
    std::optional<Index> running;  // also through a gap
  };

  SampledUsage(const Target& target, const Modules& modules)
      : target_(target),
        ruby_(target),
        roots_(find_vm_roots(target, ruby_, modules)),
        watcher_(target, ruby_, roots_),
        clocks_(kernel_threads_of(target), kClockInterval) {
    roots_.library = nullptr;  // it goes with `modules`
  }

  void close_interval(UsageMeter& meter, Duration now) {
    Duration elapsed = now - last_look_.value_or(now);
    if (elapsed > kLongestGap) {
      unseen_ += elapsed - kUsualGap;
      elapsed = kUsualGap;
      for (const auto& [number, row] : rows_) meter.lose(row.index, *last_look_ + elapsed);
    }
    // The meter's own wait would run on through a gap, or a thread's end.
    for (const Index fiber : runnable_) *meter.usage().fibers[fiber].runnable += elapsed;
    runnable_.clear();
    last_look_ = now;
  }

  void account(UsageMeter& meter, const WatchedThread& thread, Duration now) {
    Row& row = row_of(meter, thread);
    row.seen_at = now;
    const std::optional<Index> fiber = fiber_of(meter, thread, row);
    const bool runs = thread.state == State::kRunning;
    if (runs && watcher_.is_collecting()) {
      meter.collect(row.index, now);
    } else if (runs || clocks_.is_runnable(thread)) {
      fiber ? run(meter, row, *fiber, now) : meter.lose(row.index, now);
    } else if (thread.state == State::kUnknown) {
      meter.lose(row.index, now);
    } else {
      meter.idle(row.index, now);
      row.running.reset();
      if (fiber && thread.state == State::kRunnable) runnable_.push_back(*fiber);
    }
  }

  // Losing sight of a fiber for a while is no switch.
  static void run(UsageMeter& meter, Row& row, Index fiber, Duration now) {
    uint64_t& switches = meter.usage().fibers[fiber].switches;
    const uint64_t before = switches;
    meter.run(row.index, fiber, now);
    if (row.running == fiber) switches = before;
    row.running = fiber;
  }

  // A row is one of Ruby's threads. It shows the kernel thread that it was last on, if any.
  Row& row_of(UsageMeter& meter, const WatchedThread& thread) {
    const auto [entry, is_new] = rows_.try_emplace(thread.number);
    Row& row = entry->second;
    if (is_new) row.index = meter.thread(thread.number);
    ThreadUsage& shown = meter.usage().threads[row.index];
    if (is_new) shown.id = thread.object.value();
    if (thread.kernel_id != 0) shown.id = thread.kernel_id;
    if (row.name != thread.name && thread.state != State::kUnknown) try {
        shown.name = Objects(target_, roots_.layout).string(thread.name);
        if (shown.name.empty() && thread.is_main) shown.name = "main";
        row.name = thread.name;
        name_root_fiber(meter.usage(), row);
      } catch (const UnreadableMemory&) {
        row.name.reset();  // the next look tries again
      }
    return row;
  }

  static void name_root_fiber(Usage& usage, const Row& row) {
    const std::string& name = usage.threads[row.index].name;
    if (row.root_fiber && !name.empty()) usage.fibers[*row.root_fiber].name = name;
  }

  std::optional<Index> fiber_of(UsageMeter& meter, const WatchedThread& thread, Row& row) {
    if (thread.fiber_number == 0 || thread.state == State::kUnknown) return std::nullopt;
    if (const auto found = fibers_.find(thread.fiber_number); found != fibers_.end()) {
      return found->second;
    }
    // Now, since it may be gone by the end.
    std::optional<Frame> site = site_of(thread.fiber, meter.usage());
    if (!watcher_.still_exists(thread.fiber)) return std::nullopt;

    meter.forget_fiber(thread.fiber.id);
    const Index index = fibers_[thread.fiber_number] = meter.fiber(thread.fiber.id);
    meter.usage().fibers[index].spawned_at = std::move(site);
    meter.usage().fibers[index].runnable = Duration();
    if (thread.fiber.is_root) {
      row.root_fiber = index;
      name_root_fiber(meter.usage(), row);
    }
    return index;
  }

  // Nothing is kept between calls, since code is freed too.
  std::optional<Frame> site_of(const FiberIdentity& fiber, Usage& usage) const {
    const CachedMemory memory(target_);
    const Objects objects(memory, roots_.layout);
    const Names names(objects, roots_.vm, roots_.symbols);
    Backtraces backtraces(objects, names, ruby_);
    std::optional<Frame> site = backtraces.site_of(fiber.proc);
    if (usage.standard_library.empty()) usage.standard_library = backtraces.standard_library();
    return site;
  }

  const Target& target_;
  Interpreter ruby_;
  VmRoots roots_;
  ThreadWatcher watcher_;
  ThreadClocks clocks_;
  std::unordered_map<uint64_t, Row> rows_;      // by the watcher's numbers
  std::unordered_map<uint64_t, Index> fibers_;  // the same
  std::vector<Index> runnable_;                 // at the last look
  std::optional<Duration> last_look_;
  Duration unseen_{};
};

}  // namespace

std::unique_ptr<UsageProbe> sample_usage(Target& target, const std::string& symbols_file,
                                         Monitor& /*monitor*/) {
  return std::make_unique<SampledUsage>(target, symbols_file);
}

}  // namespace biopsy::ruby
