#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/numbers.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/heap/sources/dump_series.h"
#include "commands/heap/sources/live_dump.h"
#include "commands/recording.h"
#include "commands/table.h"
#include "report/cluster/cluster_leaks_report.h"
#include "report/growth/leaks_report.h"
#include "report/memory/malloc_report.h"
#include "workflows/leaks/leak_hunt.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr Duration kUsualDuration = std::chrono::minutes(1);
constexpr size_t kUsualSnapshots = 6;
constexpr size_t kMostSnapshots = 100;

constexpr Option kDuration = options::reworded(
    options::kRecordFor, "how long the process runs between the first and last look (1m)");
constexpr Option kSnapshots{"snapshots", Kind::kNumber, "N", "how many to take in that time (6)"};
constexpr Option kValues =
    options::reworded(options::kValues, "show each suspect's newest keys or items");
constexpr Option kFailOn{"fail-on", Kind::kText, "leak", "exit with 3 if there is a suspect"};

void check_dumps(const Arguments& arguments) {
  const std::vector<std::string>& dumps = arguments.operands();
  if (arguments.has(options::kChildren)) throw children_of_a_file();
  if (dumps.size() < kLeastSnapshots) {
    const bool is_pid = dumps.size() == 1 && parse_unsigned(dumps[0]) && !FileVersion::of(dumps[0]);
    throw UsageError(
        "heap leaks: it takes three dumps to see steady growth.",
        is_pid ? fmt::format("If that is a process, give -p {}.", dumps[0])
               : "Name three or more, oldest first, or use -p PID. `heap diff` compares two.");
  }
  if (arguments.has(kDuration) || arguments.has(kSnapshots) || arguments.has(kValues)) {
    throw UsageError("-d, --snapshots and --values are for a process, not for dumps.",
                     "Leave them out.");
  }
}

LeakSchedule schedule_of(const Arguments& arguments) {
  const Duration duration = recording_duration(arguments, kUsualDuration).value_or(kUsualDuration);
  const size_t wanted = arguments.number(kSnapshots).value_or(kUsualSnapshots);
  if (wanted < kLeastSnapshots || wanted > kMostSnapshots) {
    throw UsageError(
        fmt::format("heap leaks: --snapshots takes {} to {}.", kLeastSnapshots, kMostSnapshots));
  }
  return {duration, wanted, dump_options(arguments), arguments.has(kValues)};
}

std::unique_ptr<Report> report_on(LeakHunt hunt, const Arguments& arguments) {
  return std::make_unique<HeapLeaksReport>(std::move(hunt), arguments.number(options::kCount),
                                           arguments.has(kFailOn));
}

std::unique_ptr<Report> hunt_in_cluster(Invocation& invocation, const LeakSchedule& schedule) {
  auto merged =
      std::make_unique<ClusterLeaksReport>(invocation.arguments().number(options::kCount));
  std::map<const Target*, LeakHunt> hunts;
  const auto examine = [&](Target& target, int pid) {
    LeakHunt hunt = std::move(hunts.at(&target));
    merged->add(pid, hunt.suspects);
    const bool leaks = !hunt.suspects.empty();
    const char* besides =
        hunt.malloc && is_fragmented(*hunt.malloc) ? "; malloc is fragmented" : "";
    const std::shared_ptr<Report> report = report_on(std::move(hunt), invocation.arguments());
    return ProcessResult{.in_brief = std::string(leaks ? "it leaks" : "no leak found") + besides,
                         .is_alarming = leaks,
                         .in_full = report->document(),
                         .write_json = [report](JsonWriter& json) { report->write_json(json); }};
  };
  Cluster cluster(invocation, examine,
                  [&](Turns& turns) { hunts = hunt_in_processes(invocation, turns, schedule); });
  return std::move(cluster).report(std::move(merged), invocation.arguments().has(kFailOn));
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (arguments.text(kFailOn).value_or("leak") != "leak") {
    throw UsageError("heap leaks: --fail-on takes only \"leak\".");
  }
  if (!arguments.operands().empty()) {
    check_dumps(arguments);
    DumpSeries series(invocation, kLeakColumns);
    const auto load = std::bind_front(&DumpSeries::load, &series);
    return report_on(hunt_in_dumps(arguments.operands(), load, invocation.monitor()), arguments);
  }
  const LeakSchedule schedule = schedule_of(arguments);
  if (arguments.has(options::kChildren)) return hunt_in_cluster(invocation, schedule);
  const std::unique_ptr<Target> target = invocation.open_target();
  Turns turns(*target, invocation.monitor());
  LeakHunt hunt = std::move(hunt_in_processes(invocation, turns, schedule).at(target.get()));
  hunt.has_unseen_workers = hunt.suspects.empty() && has_workers(invocation, *target);
  return report_on(std::move(hunt), arguments);
}

}  // namespace

Command heap_leaks_command() {
  std::vector<Option> all = live_dump_options(
      {kDuration, kSnapshots, kValues, kFailOn, options::kCount, options::kChildren});
  std::erase_if(all, [](const Option& option) {
    return option.name == options::kCore.name || option.name == options::kExecutable.name ||
           option.name == options::kSysroot.name;
  });
  return {.name = "heap leaks",
          .operands = "[A B C...]",
          .most_operands = kMostSnapshots,
          .summary = "name what is leaking",
          .details = R"(
Takes several snapshots of a process, or reads three or more dumps, oldest
first, and names each holder that grows steadily, with its rate, its path from
a root and its allocation sites. For a process it follows the resident size too,
and says which part grows where no holder explains that.

  biopsy heap leaks -p 4211 -d 1m
  biopsy heap leaks 1.json 2.json 3.json --fail-on leak)",
          .options = std::move(all),
          .run = run};
}

}  // namespace biopsy
