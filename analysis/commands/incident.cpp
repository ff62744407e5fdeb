
#include <algorithm>

#include "base/moment.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/recording.h"
#include "commands/table.h"
#include "report/incident/incident_report.h"
#include "workflows/incident/examine.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;
using Kind = Option::Kind;

constexpr Duration kUsualDuration = 10s;

constexpr Option kDuration = options::reworded(options::kRecordFor, "how long to profile (10s)");
constexpr Option kStrings{"strings", Kind::kFlag, "", "show the start of the largest strings"};

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const ExaminationPlan plan{*recording_duration(arguments, kUsualDuration),
                             arguments.text(options::kUnstripped).value_or(""),
                             arguments.has(kStrings)};
  IncidentReport::Context context{format_utc(std::chrono::system_clock::now(), "%F %T UTC"),
                                  BIOPSY_VERSION, arguments.has(kStrings)};
  std::vector<Incident> incidents;
  const auto examine_all = [&](Turns& turns) {
    examine(invocation, turns, plan, [&](Examination found) {
      incidents.emplace_back(std::move(found), invocation.monitor());
    });
  };
  if (arguments.has(options::kChildren)) {
    const auto no_row = [](Target& /*target*/, int /*pid*/) { return ProcessResult(); };
    context.notes = Cluster(invocation, no_row, examine_all).left_out();
  } else {
    const std::unique_ptr<Target> target = invocation.open_target();
    if (target->is_live()) {
      Turns turns(*target, invocation.monitor());
      examine_all(turns);
    } else if (arguments.has(kDuration)) {
      throw UsageError("a core does not change, so -d has nothing to see.");
    } else {
      incidents.emplace_back(examine_core(invocation, *target, plan), invocation.monitor());
    }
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
Watches the fibers, then profiles for a while, takes the heap before and after
each, and prints what it found. The HTML page adds the stacks, the dominator
tree, both flame graphs and the memory trend. It works offline, and holds no
string contents without --strings. Of a core it gives the crash, the fibers and
the heap.

  biopsy report -p 4211 -o incident.html
  biopsy report -p 4200 --children -d 5s -o cluster.html)",
          .options = {options::kPid, options::kCore, options::kExecutable, options::kSysroot,
                      kDuration, options::kChildren, kStrings, options::kUnstripped,
                      options::kMaxPause, options::kSkipCheck},
          .exports = {Format::kHtml},
          .run = run};
}

}  // namespace biopsy
