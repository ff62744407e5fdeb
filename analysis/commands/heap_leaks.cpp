#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/numbers.h"
#include "commands/cluster.h"
#include "commands/heap_source.h"
#include "commands/live_dump.h"
#include "commands/recording.h"
#include "commands/resident_size.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "report/heap_leaks_report.h"
#include "ruby/names/name_holders.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr Duration kUsualDuration = std::chrono::minutes(1);
constexpr size_t kUsualSnapshots = 6;
constexpr size_t kMostSnapshots = 100;

constexpr Option kDuration{options::kRecordFor.name, Kind::kDuration, "TIME",
                           "how long the process runs between the first and last look (1m)", "-d"};
constexpr Option kSnapshots{"snapshots", Kind::kNumber, "N", "how many to take in that time (6)"};
constexpr Option kFailOn{"fail-on", Kind::kText, "leak", "exit with 3 if there is a suspect"};

// "Logger.@@values" or "App::BUS.@subscribers", for a graph whose roots are variables.
std::string name_from_path(const std::vector<Holding>& path) {
  const Holding& root = path.back();
  if (!root.is_root() || root.conservative) return {};
  std::string name = root.label;
  for (size_t i = path.size() - 1; i-- > 1;) {
    if (path[i - 1].via.empty()) return {};
    name += "." + path[i - 1].via;
  }
  return name;
}

// The digests so far, and the one heap that is whole: the newest, until another is due.
class Snapshots {
 public:
  explicit Snapshots(Monitor& monitor) : monitor_(monitor) {}

  size_t count() const { return digests_.size(); }
  const Heap* newest() const { return newest_.get(); }
  const HeapOrigin& origin() const { return origin_; }
  void make_room() { newest_.reset(); }

  void add(std::shared_ptr<Heap> heap, Duration taken_at = {}) {
    digests_.push_back(digest_heap(heap->graph(), monitor_));
    digests_.back().taken_at = taken_at;
    origin_ = heap->origin();
    skipped_lines_ += heap->skipped_lines();
    newest_ = std::move(heap);
  }

  void drop_last_but_one() { digests_.erase(digests_.end() - 2); }
  Duration elapsed() const { return digests_.back().taken_at - digests_.front().taken_at; }

  LeakHunt judge() const {
    LeakHunt hunt{.suspects = find_leaks(digests_, monitor_),
                  .records_sites = !origin_.is_conservative,
                  .skipped_lines = skipped_lines_};
    for (const HeapDigest& digest : digests_) hunt.reachable.push_back(digest.reachable);
    for (LeakSuspect& suspect : hunt.suspects) {
      if (newest_) extend_to_root(suspect, *newest_, monitor_);
      if (origin_.is_conservative) suspect.name = name_from_path(suspect.path);
    }
    return hunt;
  }

 private:
  Monitor& monitor_;
  std::vector<HeapDigest> digests_;
  std::shared_ptr<Heap> newest_;
  HeapOrigin origin_;
  uint64_t skipped_lines_ = 0;
};

LeakHunt hunt_in_dumps(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::vector<std::string>& dumps = arguments.operands();
  if (dumps.size() < kLeastSnapshots) {
    throw UsageError("heap leaks: it takes three dumps to see steady growth.",
                     "Name three or more, oldest first, or use -p PID. `heap diff` compares two.");
  }
  if (arguments.has(kDuration) || arguments.has(kSnapshots)) {
    throw UsageError("-d and --snapshots are for a process, not for dumps.", "Leave them out.");
  }
  if (std::ranges::count(dumps, "-") > 1) {
    throw UsageError("standard input can be only one of the dumps.", "Name files for the others.");
  }
  Snapshots snapshots(invocation.monitor());
  for (const std::string& dump : dumps) {
    snapshots.make_room();
    std::shared_ptr<Heap> heap = load_heap(invocation, dump, kLeakColumns);
    if (snapshots.count() > 0 && heap->origin().runtime != snapshots.origin().runtime) {
      throw Error(fmt::format("cannot compare {}, a {} heap, with {}, a {} heap.", dumps[0],
                              snapshots.origin().runtime, dump, heap->origin().runtime),
                  "Name dumps of one process.");
    }
    snapshots.add(std::move(heap));
  }
  return snapshots.judge();
}

// Ctrl-C and a breakpoint bring the last snapshot forward; an exit leaves those that were taken.
void take_snapshots(Invocation& invocation, Target& target, Duration duration, size_t wanted,
                    Snapshots& snapshots) {
  using End = SampledRun::End;
  Monitor& monitor = invocation.monitor();
  const DumpOptions options = dump_options(invocation.arguments());
  const Duration interval = duration / static_cast<int64_t>(wanted - 1);
  const Sampler idle{.interval = std::chrono::milliseconds(100), .tick = [] { return true; }};
  const auto start = Clock::now();
  Duration ran{};
  const auto take = [&] {
    // A debugger's process does not run while we work.
    const Duration now = target.stands_still() ? ran : Duration(Clock::now() - start);
    TakenHeap taken = take_heap(target, options, kLeakColumns, monitor);
    invocation.add_pause(taken.pause);
    snapshots.add(std::move(taken.heap), now);
  };
  take();
  announce_recording(invocation, target, duration);
  while (snapshots.count() < wanted) {
    snapshots.make_room();
    const SampledRun stretch = target.run_with(idle, interval, monitor);
    ran += stretch.elapsed;
    if (stretch.end == End::kExited) {
      monitor.warn(target.name() + " has exited.");
      return;
    }
    try {
      take();
    } catch (const Error& error) {
      monitor.check();
      if (snapshots.count() < kLeastSnapshots) throw;
      monitor.warn(std::string("stopping early: ") + error.what());
      return;
    }
    if (stretch.end == End::kElapsed) continue;
    // Too short an interval would pass for growth that has stopped.
    if (stretch.elapsed < interval / 2 && snapshots.count() > kLeastSnapshots) {
      snapshots.drop_last_but_one();
    }
    return;
  }
}

void ask_ruby_for_names(Target& target, std::vector<LeakSuspect>& suspects, Monitor& monitor) {
  std::vector<std::vector<Address>> paths;
  for (const LeakSuspect& suspect : suspects) {
    std::vector<Address>& path = paths.emplace_back();
    for (const Holding& step : suspect.path) {
      if (!step.is_root()) path.push_back(step.address);
    }
  }
  const std::vector<std::string> names = ruby::name_holders(target, paths, monitor);
  for (size_t i = 0; i < suspects.size(); ++i) suspects[i].name = names.at(i);
}

struct Schedule {
  Duration duration;
  size_t snapshots;
};

Schedule schedule_of(const Arguments& arguments) {
  const Duration duration = recording_duration(arguments, kUsualDuration).value_or(kUsualDuration);
  const size_t wanted = arguments.number(kSnapshots).value_or(kUsualSnapshots);
  if (wanted < kLeastSnapshots || wanted > kMostSnapshots) {
    throw UsageError(
        fmt::format("heap leaks: --snapshots takes {} to {}.", kLeastSnapshots, kMostSnapshots));
  }
  return {duration, wanted};
}

LeakHunt hunt_in_process(Invocation& invocation, Target& target, const Schedule& schedule) {
  if (!target.is_live()) {
    throw UsageError("a core does not change, so nothing in it grows.",
                     "Name a process with -p PID, or three or more dumps.");
  }
  Snapshots snapshots(invocation.monitor());
  take_snapshots(invocation, target, schedule.duration, schedule.snapshots, snapshots);
  if (snapshots.count() < kLeastSnapshots) {
    throw Error(fmt::format("the run ended after {}, and it takes three to see steady growth.",
                            format_count(snapshots.count(), "snapshot")),
                "Let it run for longer, or give a shorter -d.");
  }
  LeakHunt hunt = snapshots.judge();
  hunt.elapsed = snapshots.elapsed();
  if (snapshots.newest() == nullptr) return hunt;
  if (hunt.suspects.empty()) {
    hunt.resident = explain_resident_size(target, *snapshots.newest(), invocation.monitor());
  } else if (snapshots.origin().runtime == "Ruby") {
    snapshots.make_room();
    ask_ruby_for_names(target, hunt.suspects, invocation.monitor());
  }
  return hunt;
}

std::unique_ptr<Report> report_on(LeakHunt hunt, const Arguments& arguments) {
  merge_namesakes(hunt.suspects);
  return std::make_unique<HeapLeaksReport>(std::move(hunt), arguments.number(options::kCount),
                                           arguments.has(kFailOn));
}

std::unique_ptr<Report> hunt_in_cluster(Invocation& invocation, const Schedule& schedule) {
  const auto examine = [&](Target& target, int /*pid*/) {
    LeakHunt hunt = hunt_in_process(invocation, target, schedule);
    const bool leaks = !hunt.suspects.empty();
    const std::shared_ptr<Report> report = report_on(std::move(hunt), invocation.arguments());
    return ProcessResult{.in_brief = leaks ? "it leaks" : "no leak found",
                         .is_alarming = leaks,
                         .in_full = report->document(),
                         .write_json = [report](JsonWriter& json) { report->write_json(json); }};
  };
  return Cluster(invocation, examine).report(nullptr, invocation.arguments().has(kFailOn));
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (arguments.text(kFailOn).value_or("leak") != "leak") {
    throw UsageError("heap leaks: --fail-on takes only \"leak\".");
  }
  if (!arguments.operands().empty()) {
    if (arguments.has(options::kEachChild)) throw UsageError("--children is not for dumps.");
    return report_on(hunt_in_dumps(invocation), arguments);
  }
  const Schedule schedule = schedule_of(arguments);
  if (arguments.has(options::kEachChild)) return hunt_in_cluster(invocation, schedule);
  return report_on(hunt_in_process(invocation, *invocation.open_target(), schedule), arguments);
}

}  // namespace

Command heap_leaks_command() {
  std::vector<Option> all =
      live_dump_options({kDuration, kSnapshots, kFailOn, options::kCount, options::kEachChild});
  std::erase_if(all, [](const Option& option) {
    return option.name == options::kCore.name || option.name == options::kExecutable.name;
  });
  return {.name = "heap leaks",
          .operands = "[A B C...]",
          .most_operands = kMostSnapshots,
          .summary = "name what is leaking",
          .details = R"(
Takes several snapshots of a process, or reads three or more dumps, oldest
first, and names each holder that grows steadily, with its rate, its path from
a root and its allocation sites. If there is none, it says what the process's
resident size is made of.

  biopsy heap leaks -p 4211 -d 1m
  biopsy heap leaks 1.json 2.json 3.json --fail-on leak)",
          .options = std::move(all),
          .run = run};
}

}  // namespace biopsy
