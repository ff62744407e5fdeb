#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/moment.h"
#include "base/text.h"
#include "commands/cluster.h"
#include "workflows/fibers/fiber_looks.h"
#include "commands/heap/sources/live_dump.h"
#include "workflows/profile/profile_run.h"
#include "commands/recording.h"
#include "workflows/leaks/resident_size.h"
#include "commands/cli/shared_options.h"
#include "commands/table.h"
#include "report/incident/incident_report.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Kind = Option::Kind;

constexpr Duration kUsualDuration = 10s;
constexpr Duration kLongestFiberWatch = 2s;
constexpr int kMostTrendSamples = 400;
constexpr size_t kLongestTitle = 48;

constexpr Option kDuration =
    options::reworded(options::kRecordFor, "how long to profile, between the two heaps (10s)");
constexpr Option kStrings{"strings", Kind::kFlag, "", "show the start of the largest strings"};

// Takes each part of one process's incident. A part that fails leaves only its reason.
class Examination {
 public:
  Examination(Invocation& invocation, Target& target, Duration duration)
      : invocation_(invocation),
        monitor_(invocation.monitor()),
        target_(target),
        runtime_(detect_runtime(target_)),
        duration_(duration),
        symbols_file_(invocation.arguments().text(options::kUnstripped).value_or("")) {}

  Incident run() && {
    const LiveProcess& process = live_process_of(target_);
    incident_.pid = process.pid();
    incident_.title = shorten(trim(process.processes().title(process.pid())), kLongestTitle);
    incident_.runtime = runtime_.name;
    invocation_.tell(fmt::format("Reading the fibers and the heap of {}.", target_.name()));
    note_resident();
    attempt(incident_.fibers, [&] { look_at_fibers(); });

    TimedHeap first;
    TimedHeap last;
    attempt(incident_.growth, [&] { first = take(); });
    attempt(incident_.profile, [&] { profile(); });
    attempt(first.heap ? incident_.growth : incident_.heap, [&] { last = take(); });

    if (last.heap) {
      const auto resident = explain_resident_size(runtime_, target_, *last.heap, monitor_);
      if (resident) incident_.add_resident(*resident);
      incident_.add_heap(last.heap, std::bind_front(&Examination::name_holder, this), monitor_);
    } else if (first.heap) {
      // It has exited, or has grown too large to copy, so it cannot be asked for a name either.
      incident_.add_heap(
          first.heap, [](const auto& /*path*/) { return std::string(); }, monitor_);
    }
    if (first.heap && last.heap) {
      incident_.add_growth(*first.heap, *last.heap, last.at - first.at, monitor_);
    }
    return std::move(incident_);
  }

 private:
  struct TimedHeap {
    Clock::time_point at;
    std::shared_ptr<Heap> heap;
  };

  void attempt(Incident::Part& part, const std::function<void()>& work) {
    const auto leave_out = [&](const Error& error) {
      monitor_.check();  // --timeout ends the whole command
      part.left_out = trim(fmt::format("{} {}", error.what(), error.next_step()));
    };
    try {
      work();
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      leave_out(error);
    } catch (const OverBudget& refusal) {
      leave_out(refusal.error());
    }
    note_resident();
  }

  void look_at_fibers() {
    FiberLooks looks(target_, {.symbols_file = symbols_file_}, monitor_);
    FiberSnapshot snapshot = looks.look_for(std::min(duration_, kLongestFiberWatch));
    invocation_.add_pause(snapshot.pause);
    incident_.add_fibers(std::move(snapshot));
  }

  // Contents that were not asked for are never kept, so nothing later can let them out.
  TimedHeap take() {
    HeapColumns columns{.edge_notes = true, .sites = true};
    if (!invocation_.arguments().has(kStrings)) columns.text_bytes = 0;
    const Clock::time_point at = Clock::now();
    const TakenHeap taken = take_heap(target_, {.symbols_file = symbols_file_}, columns, monitor_);
    invocation_.add_pause(taken.pause);
    return {at, taken.heap};
  }

  std::string name_holder(const std::vector<Address>& path) {
    if (runtime_.name_holders == nullptr) return {};
    Duration pause{};
    std::string name = runtime_.name_holders(target_, {path}, pause, monitor_).at(0);
    invocation_.add_pause(pause);
    return name;
  }

  void profile() {
    const auto follow_memory = [&] {
      if (Clock::now() - last_noted_ >= duration_ / kMostTrendSamples) note_resident();
    };
    Recording recording =
        record_profile(invocation_, {.plan = {.options = {.symbols_file = symbols_file_}},
                                     .duration = duration_,
                                     .meanwhile = follow_memory,
                                     .target = &target_});
    if (recording.pause) invocation_.add_pause(*recording.pause);
    incident_.add_profile(std::move(recording));
  }

  void note_resident() {
    last_noted_ = Clock::now();
    if (const auto usage = live_process_of(target_).processes().usage(incident_.pid)) {
      incident_.trend.push_back({last_noted_ - start_, usage->resident_bytes});
    }
  }

  Invocation& invocation_;
  Monitor& monitor_;
  Target& target_;
  const Runtime& runtime_;
  Duration duration_;
  std::string symbols_file_;
  Incident incident_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_noted_ = start_;
};

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const Duration duration = *recording_duration(arguments, kUsualDuration);
  IncidentReport::Context context{format_utc(std::chrono::system_clock::now(), "%F %T UTC"),
                                  BIOPSY_VERSION, arguments.has(kStrings)};
  std::vector<Incident> incidents;
  if (arguments.has(options::kChildren)) {
    const Cluster cluster(invocation, [&](Target& target, int /*pid*/) {
      incidents.push_back(Examination(invocation, target, duration).run());
      return ProcessResult();
    });
    context.notes = cluster.left_out();
  } else {
    incidents.push_back(Examination(invocation, *invocation.open_target(), duration).run());
  }
  if (std::ranges::all_of(incidents, [](const Incident& each) { return each.findings.empty(); })) {
    throw Error(incidents[0].fibers.left_out);
  }
  return std::make_unique<IncidentReport>(std::move(incidents), std::move(context));
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "look at everything, and write one page for a ticket",
          .details = R"(
Reads the fibers and the heap, profiles for a while, reads the heap again, and
prints what it found. The HTML page adds the stacks, the dominator tree, both
flame graphs and the memory trend. It works offline, and holds no string
contents without --strings.

  biopsy report -p 4211 -o incident.html
  biopsy report -p 4200 --children -d 5s -o cluster.html)",
          .options = {options::kPid, kDuration, options::kChildren, kStrings, options::kUnstripped,
                      options::kMaxPause, options::kSkipCheck},
          .exports = {Format::kHtml},
          .run = run};
}

}  // namespace biopsy
