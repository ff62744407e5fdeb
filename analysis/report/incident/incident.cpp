#include "report/incident/incident.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/verdicts/verdicts.h"
#include "heap/queries/holders.h"
#include "heap/dominators/retained_outline.h"
#include "heap/queries/root_path.h"
#include "report/fibers/fiber_text.h"
#include "report/fibers/fibers_report.h"
#include "report/render/frame_text.h"
#include "report/growth/growth_parts.h"
#include "report/growth/diff_report.h"
#include "report/heap/summary_report.h"
#include "report/profile/profile_report.h"
#include "report/profile/profile_text.h"
#include "report/growth/resident_report.h"
#include "report/flames/time_flames.h"

namespace biopsy {
namespace {

using Finding = Incident::Finding;

constexpr uint64_t kMostFiberRows = 100;
constexpr size_t kMostRows = 10;
constexpr size_t kMostDetails = 3;
constexpr size_t kMostPathSteps = 4;
constexpr size_t kLongestName = 90;
constexpr double kLeastHolderShare = 0.1;
constexpr int64_t kLeastGrowth = 64 << 10;  // less is the noise of a request or two
constexpr double kLeastSamples = 20;        // to name a function
constexpr double kBusyPercent = 80;
constexpr double kHighCollectorShare = 0.2;

std::string share_of(uint64_t part, uint64_t whole) {
  return format_share(static_cast<double>(part), static_cast<double>(whole));
}

std::string type_of(const HeapGraph& graph, NodeId node) {
  return shorten(graph.type_name(node), kLongestName);
}

std::string describe_object(const HeapGraph& graph, NodeId node) {
  const std::string label = shorten(graph.label(node), kLongestName);
  return type_of(graph, node) + (label.empty() ? "" : " (" + label + ")");
}

// "root vm → Module (Audit) → Array (50,000 items)"
std::string describe_path(const HeapGraph& graph, const RootPath& path) {
  std::vector<std::string> steps;
  if (path.root != nullptr) steps.push_back("root " + path.root->name);
  if (path.objects.size() > kMostPathSteps) steps.emplace_back("…");
  for (size_t i = std::min(path.objects.size(), kMostPathSteps); i-- > 0;) {
    const NodeId held = path.objects[i];
    const EdgeNote note =
        i + 1 < path.objects.size() ? note_between(graph, path.objects[i + 1], held) : EdgeNote();
    steps.push_back((note.name == 0 ? "" : graph.edge_name(note) + ": ") +
                    describe_object(graph, held));
  }
  return (path.conservative ? "Probable path: " : "Path: ") + join(steps, " → ");
}

// Goes down from the largest object for as long as one object keeps most of the memory.
Finding find_holder(Heap& heap, const Incident::Namer& name, Monitor& monitor) {
  const HeapGraph& graph = heap.graph();
  const std::vector<OutlineEntry> outline =
      outline_retained(graph, heap.dominators(monitor), kNoNode, {.least_share = 0.01});
  const uint64_t whole = outline[0].retained.bytes;
  const auto is_one = [](const OutlineEntry& entry) {
    return entry.example != kNoNode && entry.own.objects == 1;
  };
  auto holder = std::ranges::find_if(
      outline, [&](const OutlineEntry& entry) { return entry.depth == 1 && is_one(entry); });
  if (holder == outline.end() || static_cast<double>(holder->retained.bytes) <
                                     kLeastHolderShare * static_cast<double>(whole)) {
    return {"memory", false,
            fmt::format("No one object keeps much of the live heap of {}.", format_bytes(whole))};
  }
  auto below = holder + 1;
  const auto is_child = [&] { return below != outline.end() && below->depth > (below - 1)->depth; };
  for (; is_child() && is_one(*below) && 2 * below->retained.bytes > holder->retained.bytes;
       ++below) {
    // A collection says more than its storage does.
    if (!is_buffer_type(graph.type_name(below->example))) holder = below;
  }
  const RootPath path = find_root_path(heap, holder->example, monitor);
  std::vector<Address> addresses;
  for (const NodeId node : path.objects) addresses.push_back(graph.address(node));
  const std::string variable = shorten(name(addresses), kLongestName);
  Finding finding{
      "memory",
      false,
      fmt::format("One {}{} keeps {}, {} of the live heap.",
                  describe_object(graph, holder->example),
                  variable.empty() ? "" : ", held by " + variable + ",",
                  format_bytes(holder->retained.bytes), share_of(holder->retained.bytes, whole)),
      {describe_path(graph, path)}};
  if (is_child() && below->example != kNoNode) {
    finding.details.push_back(
        fmt::format("Of that, {} is kept through {} × {}.", format_bytes(below->retained.bytes),
                    format_count(below->own.objects), type_of(graph, below->example)));
  }
  return finding;
}

int64_t live_bytes(const Heap& heap, Monitor& monitor) {
  return static_cast<int64_t>(Holders(heap.graph(), monitor).reachable_bytes());
}

std::vector<std::string> describe_growth(std::vector<DiffGroup> groups) {
  const auto live = [](const DiffGroup& each) { return each.tally.bytes - each.unreachable.bytes; };
  std::ranges::stable_sort(groups, std::greater(), live);
  std::vector<std::string> lines;
  for (const DiffGroup& group : groups) {
    if (lines.size() == kMostDetails || live(group) == 0) break;
    std::string place = group.holder.empty() ? "" : ", held by " + group.holder;
    if (!group.site.file.empty()) place = ", from " + growth::describe(group.site);
    lines.push_back(fmt::format("{} in {} × {}{}", format_bytes(live(group)),
                                format_count(group.tally.objects - group.unreachable.objects),
                                shorten(group.type, kLongestName), shorten(place, kLongestName)));
  }
  return lines;
}

std::string describe_stuck(const FiberSnapshot& snapshot, const FiberGroup& group) {
  const Frame* frame = innermost_user_frame(snapshot.stack_of(*group[0]));
  const std::string relation = frame != nullptr ? ", at " : ", spawned at ";
  if (frame == nullptr) frame = snapshot.spawn_site_of(*group[0]);
  return fmt::format(
      "{}: {}{}", name_of(group[0]->stuck), describe_names(group),
      frame != nullptr ? relation + describe_place(snapshot.standard_library, *frame) : "");
}

}  // namespace

void Incident::add_fibers(FiberSnapshot snapshot) {
  auto report = std::make_unique<FibersReport>(std::move(snapshot),
                                               FibersReport::View{.most_rows = kMostFiberRows});
  const FiberSnapshot& seen = report->snapshot();
  const std::string verdict = summarize_fibers(seen).lines[0].text;
  Finding finding{"stuck"};
  stuck_fibers = 0;
  for (const FiberGroup& group : report->groups()) {
    if (group[0]->stuck == Fiber::Stuck::kNo) continue;
    *stuck_fibers += group.size();
    if (finding.details.size() < kMostRows) finding.details.push_back(describe_stuck(seen, group));
  }
  finding.is_alarming = *stuck_fibers > 0;
  finding.summary = finding.is_alarming ? "Stuck fibers: " + verdict : verdict;
  if (!seen.reachability_left_out.empty()) {
    finding.details.push_back("Not checked for fibers that can never wake: " +
                              seen.reachability_left_out);
  }
  findings.push_back(std::move(finding));
  fibers.document = report->document();
  fibers.report = std::move(report);
}

void Incident::add_heap(const std::shared_ptr<Heap>& taken, const Namer& name, Monitor& monitor) {
  const DominatorTree& tree = taken->dominators(monitor);
  live = tree.retained(kNoNode);
  findings.push_back(find_holder(*taken, name, monitor));
  heap = {.document = HeapSummaryReport(taken, {}, monitor).document(),
          .flames = retained_flames({taken->graph(), tree}, {})};
}

void Incident::add_resident(const ResidentSize& size) {
  resident = size;
  findings.push_back({"resident",
                      false,
                      fmt::format("The resident size is {}.", format_bytes(size.total())),
                      {"By estimate: " + summarize(size) + "."}});
}

void Incident::add_growth(const Heap& first, const Heap& last, Duration between, Monitor& monitor) {
  const HeapGraph* const graphs[] = {&first.graph(), &last.graph()};
  HeapDiff diff = diff_heaps(graphs, monitor, movement_of(last.origin()));
  diff.counted = std::vector<bool>();
  const int64_t bytes = live_bytes(last, monitor) - live_bytes(first, monitor);
  growth_bytes = bytes;
  const std::string time = format_duration(between);
  if (bytes >= kLeastGrowth) {
    findings.push_back({"growth", true,
                        fmt::format("The live heap grew by {} in {}.", format_bytes(bytes), time),
                        describe_growth(diff.groups)});
  } else if (bytes > 0) {
    findings.push_back(
        {"growth", false,
         fmt::format("The live heap grew by only {} in {}.", format_bytes(bytes), time)});
  } else {
    findings.push_back({"growth", false, fmt::format("The live heap did not grow in {}.", time)});
  }
  auto report =
      std::make_unique<HeapDiffReport>(std::move(diff), HeapDiffReport::Context{.rows = kMostRows});
  growth.document = report->document();
  growth.report = std::move(report);
}

void Incident::add_profile(Recording recording) {
  const CallGraph graph = call_graph_of(recording);
  const double samples = graph.total();
  const Duration elapsed = std::max(recording.profile.duration, Duration(1));
  cpu_percent = 100 * samples * in_milliseconds(recording.period.value_or(Duration())) /
                in_milliseconds(elapsed);
  const std::string used = *cpu_percent < 1 ? "under 1%" : fmt::format("{:.0f}%", *cpu_percent);
  Finding finding{"cpu", *cpu_percent >= kBusyPercent,
                  fmt::format("It used {} of a core for {}.", used, format_duration(elapsed))};
  double collecting = 0;
  if (samples >= kLeastSamples) {
    const std::vector<PackageShare> packages = Packages(recording.profile).shares();
    for (const PackageShare& each : packages) {
      if (each.package == kCollection) collecting = each.self;
    }
    const auto functions = rank_functions(graph, &CallGraph::Function::self);
    if (!functions.empty() && !packages.empty()) {
      finding.details = {fmt::format("The busiest function, with {}: {}",
                                     format_share(functions[0]->self, samples),
                                     shorten(function_label(functions[0]->frame), kLongestName)),
                         fmt::format("The busiest package, with {}: {}",
                                     format_share(packages[0].self, samples), packages[0].package)};
    }
  }
  finding.details.insert(finding.details.end(), recording.notes.begin(), recording.notes.end());
  findings.push_back(std::move(finding));
  if (collecting > kHighCollectorShare * samples) {
    findings.push_back({"collector",
                        true,
                        fmt::format("Garbage collection takes {} of the CPU time.",
                                    format_share(collecting, samples)),
                        {"`heap track` shows which stacks allocate."}});
  }
  if (samples > 0) profile.flames = flames_of(recording, false);
  profile.report = std::make_unique<ProfileReport>(std::move(recording),
                                                   ProfileReport::View{.most_rows = kMostRows});
  profile.document = profile.report->document();
}

}  // namespace biopsy
