#include "workflows/watch/watched.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <thread>
#include <utility>

#include "workflows/process_tree/family.h"

namespace biopsy {
namespace {

// After a look at the fibers comes a rest of so many times its pause, and its whole length. So the
// pauses take 0.2% of the target's time at most, and the looks 0.4% of a CPU that it may want.
constexpr int kRestForPause = 500;
constexpr int kRestForWork = 250;

// The check for fibers that can never wake reads the heap. It rests apart, and this much longer.
constexpr int kRestForHeapPause = 2000;

constexpr uint64_t kUntimedReadingsBeforeWarning = 4;

}  // namespace

Watched::Watched(std::shared_ptr<Target> target, const Runtime& runtime, size_t seat,
                 const WatchPlan& plan, Monitor& monitor)
    : target_(std::move(target)),
      runtime_(runtime),
      process_(live_process_of(*target_)),
      seat_(seat),
      plan_(plan),
      monitor_(monitor),
      limits_(process_, std::chrono::seconds(5)) {}

std::optional<Vitals> Watched::read(size_t company) {
  const ProcessTable& processes = process_.processes();
  const auto usage = processes.usage(process_.pid());
  if (!usage) return std::nullopt;
  const auto now = Clock::now();
  ++readings_;
  Vitals vitals{.pid = process_.pid(), .seat = seat_, .title = processes.title(process_.pid())};
  vitals[Gauge::kResident] = as_figure(usage->resident_bytes);
  if (usage->cpu_time && cpu_time_) {
    vitals[Gauge::kCpu] =
        100 * in_milliseconds(*usage->cpu_time - *cpu_time_) / in_milliseconds(now - cpu_read_at_);
  }
  cpu_time_ = usage->cpu_time;
  cpu_read_at_ = now;

  read_limits(vitals);
  read_collector(vitals);
  if (plan_.looks_at_fibers) look_at_fibers(company, vitals);
  if (plan_.looks_at_requests && !plan_.only_reads) look_at_requests(vitals);
  if (!plan_.method.empty()) read_timings(vitals);
  if (!processes.usage(process_.pid())) return std::nullopt;
  return vitals;
}

void Watched::read_limits(Vitals& vitals) {
  constexpr Gauge kByKind[] = {Gauge::kMemory, Gauge::kMappings, Gauge::kDescriptors, Gauge::kTasks,
                               Gauge::kThrottled};
  vitals.limits = limits_.read();
  for (const LimitOutlook& limit : vitals.limits) {
    vitals[kByKind[static_cast<size_t>(limit.kind)]] = limit.percent();
    if (limit.kind != Limit::Kind::kMemory || !limit.per_second) continue;
    const std::optional<Duration> left = limit.time_left();
    vitals[Gauge::kTimeToOom] = left ? in_milliseconds(*left) : INFINITY;
    vitals.foresight = limit.foresight();
    // What a copy needs grows with the process, by a third as much.
    const std::optional<Duration> fits = limit.time_left(limits_.reader().memory_for_copy());
    if (fits > Duration()) vitals.time_for_copy = *fits * 3 / 4;
  }
}

// Giving back gigabytes takes the kernel a while, and the status comes last.
std::optional<Ending> Watched::ending() const {
  const ProcessTable& processes = process_.processes();
  const auto end = Clock::now() + std::chrono::seconds(2);
  while (processes.is_alive(process_.pid())) {
    if (processes.usage(process_.pid()) || Clock::now() > end) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return limits_.reader().ending();
}

// The search fails in a program that is starting, or whose heap grows in the middle of it. So it is
// repeated, ever less often, while the heap's size is unknown.
void Watched::read_collector(Vitals& vitals) try {
  if (collector_) collector_(vitals);
  const auto* reader = runtime_.find<CollectorReader>();
  if (reader == nullptr) return;
  if (vitals[Gauge::kHeap] || !std::has_single_bit(readings_)) return;
  collector_ = reader->open_collector(*target_);
  collector_(vitals);
} catch (const Error& error) {
  if (readings_ > 1) warn_once("the collector's figures", error.what());
}

void Watched::look_at_fibers(size_t company, Vitals& vitals) {
  if (const auto began = Clock::now(); began >= next_look_ && !plan_.only_reads) {
    fibers_ = stuck_ = std::nullopt;
    Duration heap_time{};
    Duration heap_pause{};
    try {
      if (!looks_) {
        looks_.emplace(runtime_, *target_, FiberOptions{.symbols_file = plan_.symbols_file},
                       monitor_);
      }
      const FiberSnapshot snapshot = looks_->look_again(began >= next_heap_look_);
      vitals.pause = snapshot.pause;
      heap_time = snapshot.reachability_time;
      heap_pause = snapshot.reachability_pause;
      if (heap_time > Duration() && !snapshot.reachability_left_out.empty()) {
        warn_once("the fibers that can never wake", snapshot.reachability_left_out);
      }
      fibers_ = as_figure(snapshot.fibers.size());
      stuck_ = as_figure(std::ranges::count_if(
          snapshot.fibers, [](const Fiber& fiber) { return fiber.stuck != Fiber::Stuck::kNo; }));
      if (stuck_ == 0 && looks_->is_in_doubt(snapshot)) stuck_.reset();
      for (const std::string& note : snapshot.notes) {
        if (warned_of_.insert(note).second) monitor_.warn(target_->name() + ": " + note);
      }
    } catch (const Error& error) {
      warn_once("the fibers", error.what());
    }
    looked_at_ = Clock::now();
    const auto rest = [&](Duration for_pause, Duration work) {
      return looked_at_ +
             std::max<Duration>(for_pause, work * static_cast<int64_t>(company) * kRestForWork);
    };
    next_look_ = rest((vitals.pause - heap_pause) * kRestForPause, looked_at_ - began - heap_time);
    if (heap_time > Duration()) next_heap_look_ = rest(heap_pause * kRestForHeapPause, heap_time);
  }
  vitals[Gauge::kFibers] = fibers_;
  vitals[Gauge::kStuck] = stuck_;
  if (fibers_) vitals.fibers_age = Clock::now() - looked_at_;
}

// At every reading, since a server's timeout will not wait.
void Watched::look_at_requests(Vitals& vitals) try {
  const FiberOptions options{.reachability = false,
                             .symbols_file = plan_.symbols_file,
                             .requests = RequestDetail::kNames,
                             .serving_only = true};
  const FiberSnapshot snapshot =
      FiberLooks(runtime_, *target_, options, monitor_).look_once(&ages_);
  vitals.pause += snapshot.pause;
  const std::vector<Request>& requests = snapshot.serving.requests;
  const Serving& serving = snapshot.serving;
  if (!requests.empty()) {
    const Request& oldest = requests[0];
    if (!oldest.age_is_least || oldest.identity != 0)
      vitals[Gauge::kAge] = in_milliseconds(oldest.age);
  } else if (serving.is_server &&
             (serving.workers || process_.processes().children(process_.pid()).empty())) {
    vitals[Gauge::kAge] = 0;  // which a cluster's parent does not say of its workers
  }
  if (!requests.empty()) vitals.oldest_request = requests[0].name;
} catch (const Error& error) {
  warn_once("the requests", error.what());
}

void Watched::start_timing() {
  timer_ = runtime_.require<MethodTimer>(*target_).open_timer(*target_, plan_.method, monitor_);
}

// A process that is exiting refuses writes a little before its memory goes.
void Watched::keep_timing() try {
  if (timer_) timer_->keep_alive();
} catch (const Error&) {
  timer_.reset();
}

// An interval that the hooks did not cover whole has no timings, since its count would be too low.
// A new worker may load the method late, so a start that fails is repeated, ever less often.
void Watched::read_timings(Vitals& vitals) try {
  keep_timing();
  if (timer_) vitals.calls = timer_->take_calls();
  if (vitals.calls) {
    if (readings_ == 1) vitals.calls.reset();
    untimed_readings_ = 0;
    return;
  }
  if (timer_)
    warn_once("some timings",
              "more than a million calls ended in one interval, or biopsy was held up.");
  timer_.reset();
  if (std::has_single_bit(++untimed_readings_)) start_timing();
} catch (const Error& error) {
  timer_.reset();
  if (untimed_readings_ >= kUntimedReadingsBeforeWarning) warn_once("the timings", error.what());
}

// A read that fails because the program has gone is no news.
void Watched::warn_once(const std::string& topic, const std::string& reason) {
  if (!process_.processes().usage(process_.pid()) || !warned_of_.insert(topic).second) return;
  monitor_.warn(fmt::format("{} of {} are unknown: {}", topic, target_->name(), reason));
}

}  // namespace biopsy
