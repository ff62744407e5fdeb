#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/budget/budget.h"
#include "base/text.h"
#include "commands/cli/live_screen.h"
#include "commands/cli/shared_options.h"
#include "commands/table.h"
#include "commands/watch/actions.h"
#include "commands/watch/flight_recorder.h"
#include "commands/watch/statsd.h"
#include "report/memory/limits_text.h"
#include "report/watch/readings.h"
#include "workflows/process_tree/family.h"
#include "workflows/watch/trigger.h"
#include "workflows/watch/watched.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Kind = Option::Kind;
using Stream = FrontEnd::Stream;

constexpr Duration kShortestInterval = 10ms;
constexpr uint64_t kUsualDiskBytes = uint64_t{1} << 30;
constexpr size_t kRowsUnderAHeading = 24;
constexpr uint64_t kReadingsToKnowAll = 3;

constexpr Option kDuration =
    options::reworded(options::kRecordFor, "how long to watch; else until Ctrl-C or its exit");
constexpr Option kInterval{"interval", Kind::kDuration, "TIME", "between two readings (1s)"};
constexpr Option kChildren =
    options::reworded(options::kChildren, "a row for each descendant, and their sum");
constexpr Option kNoFibers{"no-fibers", Kind::kFlag, "", "leave out fibers, which need a stop"};
constexpr Option kTimed{"time", Kind::kText, "METHOD", "count and time its calls (Ruby)"};
constexpr Option kStatsd{"statsd", Kind::kText, "HOST:PORT", "send the readings there, over UDP"};
constexpr Option kPrefix{"prefix", Kind::kText, "NAME", "of the metrics' names (biopsy)"};
constexpr Option kWhen{"when", Kind::kText, "CONDITION",
                       "'memory>80%', 'oom<2m', 'cpu>90% for 30s', 'stuck'"};
constexpr Option kThen{"then", Kind::kText, "ACTION",
                       "evidence, dump, leaks, profile, report, requests, ..."};
constexpr Option kFolder{"dir", Kind::kText, "FOLDER", "for the actions, and the trend at an exit"};
constexpr Option kCooldown{"cooldown", Kind::kDuration, "TIME",
                           "before it can fire again for a process (5m)"};
constexpr Option kMaxDisk{"max-disk", Kind::kBytes, "SIZE", "for the actions' files in all (1G)"};
constexpr Option kRedact =
    options::reworded(options::kRedact, "leave the contents of strings out of the dumps");

void check_options(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (arguments.has(options::kOutput) || invocation.writes(Format::kMarkdown)) {
    throw UsageError("watch has no one result: it prints lines of text or JSON.",
                     "Redirect its output to keep them.");
  }
  for (const auto& [option, needed] :
       {std::pair(kPrefix, kStatsd), std::pair(kThen, kWhen), std::pair(kCooldown, kWhen),
        std::pair(kMaxDisk, kThen), std::pair(kRedact, kThen)}) {
    if (!arguments.has(option) || arguments.has(needed)) continue;
    if (needed.name == kThen.name && arguments.has(kFolder)) continue;
    throw UsageError(fmt::format("watch: --{} goes with --{}.", option.name, needed.name));
  }
  if (arguments.duration(kInterval).value_or(1s) < kShortestInterval) {
    throw UsageError("watch: --interval takes 10ms or more.");
  }
  if (arguments.text(kTimed) == "") throw UsageError("watch: --time takes a method's name.");
  if (arguments.all(kTimed).size() > 1)
    throw UsageError("watch: --time takes one method at a time.");
}

std::vector<Trigger> triggers_of(const Arguments& arguments) {
  std::vector<Trigger> triggers;
  for (const std::string& condition : arguments.all(kWhen)) {
    const Gauge gauge =
        triggers.emplace_back(condition, arguments.duration(kCooldown).value_or(5min)).gauge();
    if (arguments.has(kNoFibers) && (gauge == Gauge::kFibers || gauge == Gauge::kStuck)) {
      throw UsageError(fmt::format("watch: with --no-fibers, \"{}\" can never hold.", condition));
    }
  }
  return triggers;
}

std::vector<std::string> actions_of(const Arguments& arguments) {
  if (arguments.has(kThen) || !arguments.has(kFolder)) return arguments.all(kThen);
  return {"evidence"};
}

std::optional<Statsd> statsd_of(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (!arguments.has(kStatsd)) return std::nullopt;
  return Statsd(*arguments.text(kStatsd), arguments.text(kPrefix).value_or("biopsy"),
                invocation.monitor());
}

class Watch : public Family::Listener {
 public:
  explicit Watch(const Invocation& invocation)
      : invocation_(invocation),
        arguments_(invocation.arguments()),
        view_{arguments_.has(kChildren), arguments_.text(kTimed).value_or("")},
        plan_{!arguments_.has(kNoFibers), arguments_.text(options::kUnstripped).value_or(""),
              view_.method},
        triggers_(triggers_of(arguments_)),
        statsd_(statsd_of(invocation)),
        actions_(invocation, actions_of(arguments_), arguments_.text(kFolder).value_or("."),
                 arguments_.bytes(kMaxDisk).value_or(kUsualDiskBytes),
                 arguments_.has(kThen) || arguments_.has(kFolder),
                 [this] { return recorder_.lines(); }),
        clock_(invocation.open_target()),
        root_(live_process_of(*clock_).pid()),
        family_(invocation, clock_,
                view_.shows_processes ? Family::Reach::kAllDescendants
                                      : Family::Reach::kThroughWrappers,
                *this) {
    for (Trigger& trigger : triggers_) {
      view_.in_conditions.push_back(trigger.gauge());
      if (actions_.need_copy()) trigger.leave_room_for_copy();
    }
    plan_.looks_at_requests = std::ranges::count(view_.in_conditions, Gauge::kAge) > 0;
  }

  void run() try {
    begin();
    const auto duration = arguments_.duration(kDuration);
    const auto end = duration ? Clock::now() + *duration : Clock::time_point::max();
    for (auto due = Clock::now();;) {
      take_reading();
      if (actions_.was_interrupted() || due >= end || Clock::now() >= end) break;
      // Readings that an action has cost are dropped.
      due = std::min(end, (due + interval_ > Clock::now() ? due : Clock::now()) + interval_);
      if (!wait_until(due)) break;
    }
    for (const std::string& sentence : family_.left_out()) invocation_.monitor().warn(sentence);
  } catch (const OverBudget&) {
    const Budget::Scope briefly(Budget::unlimited());
    save_trend(root_);
    throw;
  }

  void take(int pid, std::shared_ptr<Target> target, const Runtime& runtime) override {
    size_t seat = 0;
    const auto sits_there = [&](const auto& entry) { return entry.second.seat() == seat; };
    while (std::ranges::any_of(watched_, sits_there)) ++seat;
    watched_.try_emplace(pid, std::move(target), runtime, seat, plan_, invocation_.monitor());
  }

  // A worker that ends in order is no news.
  void drop(int pid) override {
    if (!watched_.contains(pid)) return;
    const std::optional<Ending> ending = watched_.at(pid).ending();
    watched_.erase(pid);
    if (!ending) return;
    const bool is_oom = ending->out_of_memory != Ending::OutOfMemory::kNo;
    if (!is_oom && !ending->signal && (!clock_ || pid != live_process_of(*clock_).pid())) return;
    announced_ = pid;
    const std::string cause = describe(*ending);
    invocation_.tell(
        fmt::format("Process {} has exited{}{}.", pid, cause.empty() ? "" : ": ", cause));
    Exit exit{pid, *ending};
    recorder_.add(exit_json(exit));
    exit.files = save_trend(pid);
    if (invocation_.writes(Format::kJson) && (is_oom || !exit.files.empty())) {
      print(exit_json(exit));
    }
  }

 private:
  std::vector<std::string> save_trend(int pid) const {
    const auto file =
        arguments_.has(kFolder) && readings_ > 0 ? actions_.save_trend(pid) : std::nullopt;
    if (!file) return {};
    invocation_.tell("The last readings are in " + *file);
    return {*file};
  }

  void begin() {
    if (!view_.shows_processes) invocation_.runtimes().detect(*clock_);
    family_.look();
    if (watched_.empty()) {
      if (const auto failure = family_.root_failure(0s)) throw Error(*failure);
      invocation_.monitor().warn(
          fmt::format("neither {} nor a descendant runs Ruby or Crystal yet.", clock_->name()));
    }
    if (!view_.method.empty()) start_timing();
  }

  // A cluster's parent may lack the workers' code.
  void start_timing() {
    size_t failures = 0;
    for (auto& [pid, each] : watched_) {
      try {
        each.start_timing();
      } catch (const Error&) {
        if (++failures == watched_.size()) throw;
      }
    }
  }

  void keep_timing() {
    for (auto& [pid, each] : watched_) each.keep_timing();
  }

  // A daemon's parent exits, and then one of the others keeps the time.
  bool wait_until(Clock::time_point due) {
    const Sampler sampler{.meanwhile = [&] {
      family_.look();
      keep_timing();
    }};
    for (;;) {
      const Duration left = std::max<Duration>(due - Clock::now(), 1ms);
      const SampledRun::End end = clock_->run_with(sampler, left, invocation_.monitor()).end;
      family_.look();
      if (end != SampledRun::End::kExited) return end == SampledRun::End::kElapsed;
      const int pid = live_process_of(*clock_).pid();
      if (watched_.contains(pid)) drop(pid);
      if (announced_ != pid) invocation_.tell(fmt::format("Process {} has exited.", pid));
      clock_ = view_.shows_processes ? family_.open_survivor() : nullptr;
      if (!clock_ || live_process_of(*clock_).pid() == pid) return false;
    }
  }

  void take_reading() {
    std::vector<Vitals> parts;
    for (auto& [pid, each] : watched_) {
      if (auto vitals = each.read(watched_.size())) parts.push_back(std::move(*vitals));
    }
    if (parts.empty()) return;
    const Reading reading(root_, std::move(parts));
    show(reading);
    recorder_.add(reading_json(reading, view_));
    const auto now = Clock::now();
    ++readings_;
    // Kubernetes kills all that is in a container, so nothing can be written afterwards.
    if (recorder_.notice_end(reading, interval_)) save_trend(root_);
    plan_.only_reads = recorder_.is_outlasting();
    for (Trigger& trigger : triggers_) {
      if (readings_ == kReadingsToKnowAll) warn_if_blind(trigger, reading);
      while (const auto pid = trigger.check(reading, now)) fire(trigger, *pid, reading);
    }
  }

  void warn_if_blind(const Trigger& trigger, const Reading& reading) const {
    const auto knows = [&](const Vitals& each) { return each[trigger.gauge()].has_value(); };
    const auto knows_memory = reading.total[Gauge::kMemory].has_value();
    if (std::ranges::any_of(reading.processes, knows)) return;
    if (trigger.gauge() == Gauge::kTimeToOom && knows_memory) return;  // a trend takes seconds
    invocation_.monitor().warn(fmt::format(
        "\"{}\" cannot hold while that figure is unknown.{}", trigger.condition(),
        trigger.gauge() == Gauge::kAge && !view_.shows_processes ? " For a cluster, add --children."
                                                                 : ""));
  }

  void show(const Reading& reading) {
    if (statsd_) statsd_->send(reading_metrics(reading, view_));
    if (invocation_.writes(Format::kJson)) return print(reading_json(reading, view_));
    const bool is_seen = invocation_.front_end().is_terminal(stream());
    if (statsd_ && !is_seen) return;
    if (rows_ == 0) print(reading_heading(view_));
    print(reading_text(reading, view_));
    rows_ += view_.shows_processes ? reading.processes.size() + 1 : 1;
    if (is_seen && rows_ >= kRowsUnderAHeading) rows_ = 0;
  }

  void fire(const Trigger& trigger, int pid, const Reading& cause) {
    const std::string& oldest =
        std::ranges::find(cause.processes, pid, &Vitals::pid)->oldest_request;
    const bool names_it = trigger.gauge() == Gauge::kAge && !oldest.empty();
    invocation_.tell(fmt::format("Triggered by process {}: {}{}", pid, trigger.condition(),
                                 names_it ? ", in " + oldest : ""));
    Firing firing{trigger.condition(), pid};
    recorder_.within_budget([&] { firing.files = actions_.run_on(pid, [&] { keep_timing(); }); });
    if (firing.files.size() > 1) invocation_.tell("Saved " + join(firing.files, ", "));
    recorder_.add(firing_json(firing, cause));
    if (statsd_) statsd_->send({"triggers:1|c"});
    if (invocation_.writes(Format::kJson)) print(firing_json(firing, cause));
  }

  Stream stream() const { return stream_for_updates(invocation_.front_end()); }
  void print(std::string_view text) const { invocation_.front_end().print(stream(), text); }

  const Invocation& invocation_;
  const Arguments& arguments_;
  Duration interval_ = arguments_.duration(kInterval).value_or(1s);
  FlightRecorder recorder_;
  ReadingView view_;
  WatchPlan plan_;
  std::vector<Trigger> triggers_;
  std::optional<Statsd> statsd_;
  Actions actions_;
  std::shared_ptr<Target> clock_;  // the process that is let run between readings
  int root_;
  std::map<int, Watched> watched_;
  Family family_;
  uint64_t readings_ = 0;
  int announced_ = 0;  // the last process whose end was told
  size_t rows_ = 0;
};

std::unique_ptr<Report> run(Invocation& invocation) {
  check_options(invocation);
  try {
    Watch(invocation).run();
  } catch (const Cancelled&) {
    return nullptr;  // the usual way to end
  }
  return nullptr;
}

}  // namespace

Command watch_command() {
  return {.name = "watch",
          .summary = "follow memory, CPU, fibers and limits, and act on a condition",
          .details = R"(
Prints a reading each second, as text or JSON lines, or sends it to StatsD. Only
the count of fibers needs a stop, so that is refreshed less often. A trigger
fires once, until its condition has ended and the cool-down has passed. --when
and --then can be repeated. It takes no -o: redirect its output instead.
With --dir and no --then, it saves all the evidence that fits. When the process
ends, it says why. In a debugger, type `biopsy watch`.

  biopsy watch -p 4200 --children --statsd 127.0.0.1:8125 --prefix shop
  biopsy watch -p 4211 --when 'oom<2m' --dir /var/tmp/shop)",
          .options = {options::kPid, kDuration, kInterval, kChildren, kNoFibers, kTimed, kStatsd,
                      kPrefix, kWhen, kThen, kFolder, kCooldown, kMaxDisk, kRedact,
                      options::kUnstripped, options::kMaxPause, options::kSkipCheck},
          .run = run};
}

}  // namespace biopsy
