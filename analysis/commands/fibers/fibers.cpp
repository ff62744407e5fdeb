#include <utility>

#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/fibers/fibers_watch.h"
#include "commands/table.h"
#include "report/fibers/fiber_census.h"
#include "report/fibers/fiber_text.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr Option kDuration = options::reworded(
    options::kRecordFor, "look several times, to find fibers that block, spin or hog");
constexpr Option kStuck{"stuck", Kind::kFlag, "", "only the fibers that are stuck"};
constexpr Option kName{"name", Kind::kText, "PATTERN", "only names that contain or match this"};
constexpr Option kDepth{"depth", Kind::kNumber, "N", "at most this many frames of each stack"};
constexpr Option kSkip{"skip", Kind::kNumber, "N", "leave out this many innermost frames"};
constexpr Option kNative{"native", Kind::kFlag, "", "for Ruby, the C frames too"};
constexpr Option kLocals{"locals", Kind::kFlag, "",
                         "for Ruby, each frame's receiver and variables"};
constexpr Option kAllFrames{"all-frames", Kind::kFlag, "", "do not fold runs of library frames"};
constexpr Option kNoCopy{"no-copy", Kind::kFlag, "",
                         "only read: leave out the check for never-wakes"};
constexpr Option kWatch{"watch", Kind::kDuration, "TIME", "redraw the counts until Ctrl-C (500ms)",
                        "",      std::nullopt,    "500ms"};
constexpr Option kFailOn{"fail-on", Kind::kText, "stuck", "exit with 3 if a listed fiber is stuck"};

FibersReport::View view_of(const Arguments& arguments) {
  if (arguments.text(kFailOn).value_or("stuck") != "stuck") {
    throw UsageError("fibers: --fail-on takes only \"stuck\".");
  }
  FibersReport::View view{
      .selection = {.stuck_only = arguments.has(kStuck),
                    .name_pattern = arguments.text(kName),
                    .skipped_frames = arguments.number(kSkip).value_or(0),
                    .most_frames = arguments.number(kDepth)},
      .most_rows = arguments.number(options::kCount),
      .fails_on_stuck = arguments.has(kFailOn),
      .all_frames = arguments.has(kAllFrames) || arguments.has(kNative) || arguments.has(kDepth)};
  if (!arguments.operands().empty()) view.selection.one = arguments.operands().front();
  return view;
}

FiberOptions fiber_options(const Arguments& arguments, FiberSelection selection) {
  FiberOptions options{
      .native_frames = arguments.has(kNative),
      .reachability = !arguments.has(kNoCopy),
      .symbols_file = arguments.text(options::kUnstripped).value_or(""),
      .requests = arguments.has(kWatch) ? RequestDetail::kNone : RequestDetail::kNames};
  selection.stuck_only = false;  // the verdicts come later
  if (arguments.has(kLocals)) {
    options.wants_locals = [selection](const Fiber& fiber) { return selection.includes(fiber); };
  }
  return options;
}

std::map<const Target*, FiberSnapshot> take_snapshots(Invocation& invocation, Turns& turns,
                                                      const FiberSelection& selection) {
  const Arguments& arguments = invocation.arguments();
  std::vector<std::optional<FiberLooks>> looks(turns.size());
  turns.each([&](size_t index) {
    looks[index].emplace(invocation.runtimes().detect(turns[index]), turns[index],
                         fiber_options(arguments, selection), invocation.monitor());
  });
  const std::optional<Duration> duration = arguments.duration(kDuration);
  if (duration) spread_looks(turns, *duration, [&](size_t index) { looks[index]->look_early(); });
  std::map<const Target*, FiberSnapshot> snapshots;
  turns.each([&](size_t index) {
    FiberSnapshot snapshot = duration ? looks[index]->look_last() : looks[index]->look_once();
    if (arguments.has(kNoCopy)) snapshot.reachability_left_out = "--no-copy was given.";
    snapshots[&turns[index]] = std::move(snapshot);
  });
  return snapshots;
}

std::unique_ptr<Report> survey_cluster(Invocation& invocation, FibersReport::View view) {
  const Arguments& arguments = invocation.arguments();
  forbid_with_children(arguments, {kWatch});
  if (view.selection.one)
    throw UsageError("fibers: an ID is of one process, so leave out --children.");
  const bool fails_on_stuck = std::exchange(view.fails_on_stuck, true);
  auto census = std::make_unique<FiberCensus>();
  std::map<const Target*, FiberSnapshot> snapshots;
  const auto describe = [&](Target& target, int /*pid*/) {
    const auto report = std::make_shared<FibersReport>(std::move(snapshots.at(&target)), view);
    FiberGroup listed;
    for (const FiberGroup& group : report->groups()) {
      listed.insert(listed.end(), group.begin(), group.end());
    }
    for (const Fiber* fiber : listed) census->add(report->snapshot(), *fiber);
    const bool is_stuck = report->found_failure();
    return ProcessResult{
        .figure = static_cast<double>(listed.size()),
        .in_brief = (listed.empty() ? "none" : count_states(listed)) + (is_stuck ? "; stuck" : ""),
        .is_alarming = is_stuck,
        .in_full = report->document(),
        .write_json = [report](JsonWriter& json) { report->write_json(json); }};
  };
  Cluster cluster(invocation, describe, [&](Turns& turns) {
    snapshots = take_snapshots(invocation, turns, view.selection);
  });
  return std::move(cluster).report(std::move(census), fails_on_stuck);
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const FibersReport::View view = view_of(arguments);
  if (arguments.has(options::kChildren)) return survey_cluster(invocation, view);
  const std::optional<Duration> duration = arguments.duration(kDuration);
  const std::optional<Duration> interval = arguments.duration(kWatch);
  const std::unique_ptr<Target> target = invocation.open_target();
  if ((duration || interval) && !target->is_live()) {
    throw UsageError("a core does not change, so -d and --watch have nothing to see.");
  }
  if (interval) {
    FiberLooks looks(invocation.runtimes().detect(*target), *target,
                     fiber_options(arguments, view.selection), invocation.monitor());
    return watch_fibers(invocation, looks, view, *interval, duration);
  }

  Turns turns(*target, invocation.monitor());
  FiberSnapshot snapshot =
      std::move(take_snapshots(invocation, turns, view.selection).at(target.get()));
  if (view.selection.one) find_fiber(snapshot, *view.selection.one);
  return std::make_unique<FibersReport>(std::move(snapshot), view);
}

}  // namespace

Command fibers_command() {
  return {.name = "fibers",
          .operands = "[ID]",
          .most_operands = 1,
          .summary = "show what each fiber and thread is doing, and which are stuck",
          .details = R"(
Says which fibers are in a deadlock or can never wake, and with -d which are
blocked, spin or hog a thread. Then lists them all, with what each waits on, its
spawn site and its stack; those alike are one row. ID is a fiber's id or name,
to see that one in full.

  biopsy fibers -p 4211 -d 2s --stuck)",
          .options = {options::kPid,
                      options::kCore,
                      options::kExecutable,
                      options::kSysroot,
                      kDuration,
                      kStuck,
                      kName,
                      kDepth,
                      kSkip,
                      options::kCount,
                      kAllFrames,
                      kNative,
                      kLocals,
                      options::kUnstripped,
                      kWatch,
                      kFailOn,
                      kNoCopy,
                      options::kChildren,
                      options::kMaxPause,
                      options::kSkipCheck},
          .run = run};
}

}  // namespace biopsy
