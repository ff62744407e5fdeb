#include "report/incident/incident.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/numbers.h"
#include "base/text.h"
#include "fibers/verdicts/verdicts.h"
#include "heap/graph/vocabulary.h"
#include "report/fibers/crash_text.h"
#include "report/fibers/fiber_text.h"
#include "report/fibers/fibers_report.h"
#include "report/flames/time_flames.h"
#include "report/growth/diff_report.h"
#include "report/growth/growth_parts.h"
#include "report/growth/leak_suspect.h"
#include "report/growth/resident_report.h"
#include "report/heap/summary_report.h"
#include "report/memory/limits_text.h"
#include "report/memory/malloc_report.h"
#include "report/profile/profile_report.h"
#include "report/profile/profile_text.h"
#include "report/render/frame_text.h"
#include "report/render/rows.h"
#include "report/requests/serving_text.h"

namespace biopsy {
namespace {

using Finding = Incident::Finding;

constexpr uint64_t kMostFiberRows = 100;
constexpr size_t kMostRows = 10;
constexpr size_t kMostDetails = 3;
constexpr size_t kMostPathSteps = 4;
constexpr size_t kLongestName = 90;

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

Finding describe_holder(const HeapGraph& graph, const std::optional<MainHolder>& holder,
                        uint64_t whole) {
  if (!holder) {
    return {"memory", false,
            fmt::format("No one object keeps much of the live heap of {}.", format_bytes(whole))};
  }
  const std::string variable = shorten(holder->variable, kLongestName);
  const uint64_t bytes = holder->entry.retained.bytes;
  Finding finding{"memory",
                  false,
                  fmt::format("One {}{} keeps {}, {} of the live heap.",
                              describe_object(graph, holder->entry.example),
                              variable.empty() ? "" : ", held by " + variable + ",",
                              format_bytes(bytes), share_of(bytes, whole)),
                  {describe_path(graph, holder->path)}};
  if (const auto& through = holder->through) {
    finding.details.push_back(
        fmt::format("Of that, {} is kept through {} × {}.", format_bytes(through->retained.bytes),
                    format_count(through->own.objects), type_of(graph, through->example)));
  }
  return finding;
}

std::vector<std::string> describe_growth(std::vector<DiffGroup> groups) {
  const auto live = [](const DiffGroup& each) { return each.tally.bytes - each.unreachable.bytes; };
  std::ranges::stable_sort(groups, std::greater(), live);
  std::vector<std::string> lines;
  for (const DiffGroup& group : groups) {
    if (lines.size() == kMostDetails || live(group) == 0) break;
    const bool has_holder =
        !group.holder.empty() && group.holder.find(kThreadOwnerType) == std::string::npos;
    std::string place = has_holder ? ", held by " + group.holder : "";
    if (!group.site.file.empty()) place = ", from " + growth::describe(group.site);
    lines.push_back(fmt::format("{} in {} × {}{}", format_bytes(live(group)),
                                format_count(group.tally.objects - group.unreachable.objects),
                                shorten(group.type, kLongestName), shorten(place, kLongestName)));
  }
  return lines;
}

std::string describe_suspect(const LeakSuspect& suspect) {
  std::string words = shorten(headline_of(suspect), kLongestName) + ": " + describe_growth(suspect);
  if (!suspect.path.empty()) words += ", mostly " + shorten(suspect.type, kLongestName);
  return suspect.block.empty() ? words : words + ", through the block at " + suspect.block;
}

// "Orders#index 41.0%, Cart#total 12.5%", each with the libraries' code that it calls.
std::string describe_busiest_methods(const Profile& profile, double samples) {
  const std::vector<MethodShare> methods = application_methods(profile);
  std::vector<std::string> parts;
  for (const MethodShare& each : first(methods, kMostDetails)) {
    parts.push_back(shorten(each.name, kLongestName) + " " + format_share(each.own, samples));
  }
  return join(parts, ", ");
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

Incident::Incident(Examination examined, Monitor& monitor)
    : pid(examined.pid),
      title(std::move(examined.title)),
      runtime(std::move(examined.runtime)),
      trend(std::move(examined.trend)),
      limits(std::move(examined.limits)) {
  if (examined.fibers.found) add_fibers(*std::move(examined.fibers.found));
  if (examined.serving) add_saturation(*examined.serving);
  if (examined.cpu.found) add_profile(*std::move(examined.cpu.found));
  if (examined.resident) add_resident(*examined.resident);
  if (examined.malloc && is_fragmented(*examined.malloc)) add_fragmentation(*examined.malloc);
  if (!findings.empty()) add_limits();
  if (examined.heap.found) add_heap(*examined.heap.found, monitor);
  if (examined.growth.found) add_growth(*std::move(examined.growth.found));
  if (examined.unexplained_growth) {
    findings.push_back(
        {"growth",
         true,
         fmt::format("The resident size grew steadily, by {}.",
                     format_bytes(*examined.unexplained_growth)),
         {"No two heaps could be compared, so it is unknown whether objects hold that."}});
  }
  fibers.left_out = std::move(examined.fibers.left_out);
  profile.left_out = std::move(examined.cpu.left_out);
  heap.left_out = std::move(examined.heap.left_out);
  growth.left_out = std::move(examined.growth.left_out);
}

void Incident::add_fibers(FiberSnapshot snapshot) {
  auto report = std::make_unique<FibersReport>(std::move(snapshot),
                                               FibersReport::View{.most_rows = kMostFiberRows});
  const FiberSnapshot& seen = report->snapshot();
  if (seen.crash) add_crash(seen);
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
  for (const Line& line : report->long_waits().lines) finding.details.push_back(line.text);
  if (!seen.reachability_left_out.empty()) {
    finding.details.push_back("Not checked for fibers that can never wake: " +
                              seen.reachability_left_out);
  }
  if (seen.crash && seen.fibers.empty()) {
    stuck_fibers.reset();
    finding = {"left-out", false, "The fibers are left out.", seen.notes};
  }
  findings.push_back(std::move(finding));
  fibers.document = report->document();
  fibers.report = std::move(report);
}

void Incident::add_crash(const FiberSnapshot& snapshot) {
  crash = snapshot.crash;
  const std::vector<Line> lines = describe_crash(snapshot).lines;
  Finding& finding = findings.emplace_back(Finding{"crash", true, lines[0].text});
  for (const Line& line : std::span(lines).subspan(1)) finding.details.push_back(line.text);
}

void Incident::add_saturation(const FiberSnapshot& snapshot) {
  const std::vector<Request>& requests = snapshot.serving.requests;
  const ServingText text(snapshot);
  std::vector<std::string> sentences;
  for (const auto& lines : {describe_workers({&text, 1}), text.shortages()}) {
    for (const Line& line : lines) sentences.push_back(line.text);
  }
  if (sentences.empty() && requests.empty()) return;
  if (sentences.empty()) sentences.push_back(format_count(requests.size()) + " under way.");
  is_saturated = text.is_saturated();
  workers = snapshot.serving.workers;
  if (!requests.empty()) oldest_request = requests[0].age;
  Finding finding{"saturation", is_saturated, join(sentences, " ")};
  for (const Request& each : first(requests, kMostRows)) {
    std::vector<std::string> cells;
    for (const Cell& cell : text.row_of(each)) cells.push_back(cell.lines[0].text);
    finding.details.push_back(fmt::format("{}, age {}: {}{}{}", cells[1], cells[0], cells[2],
                                          cells[3].empty() ? "" : ", at ", cells[3]));
  }
  findings.push_back(std::move(finding));
}

void Incident::add_heap(const HeapFinding& found, Monitor& monitor) {
  const std::shared_ptr<Heap>& taken = found.heap;
  const DominatorTree& tree = taken->dominators(monitor);
  live = tree.retained(kNoNode);
  findings.push_back(describe_holder(taken->graph(), found.holder, live->bytes));
  heap = {.document = HeapSummaryReport(taken, {}, monitor).document(),
          .flames = retained_flames({taken->graph(), tree, kNoNode, taken.get()}, {})};
}

void Incident::add_resident(const ResidentSize& size) {
  resident = size;
  findings.push_back({"resident",
                      false,
                      fmt::format("The resident size is {}.", format_bytes(size.total())),
                      {"By estimate: " + summarize(size) + "."}});
  if (const auto lines = describe_half_empty_pages(size); !lines.empty()) {
    findings.push_back({"fragmentation", true, lines[0], {lines[1]}});
  }
}

void Incident::add_fragmentation(const MallocUse& use) {
  findings.push_back({"fragmentation", true, describe_fragmentation(use), remedies_for(use)});
}

void Incident::add_limits() {
  const LimitOutlook* nearest = nearest_of(limits);
  if (nearest == nullptr) return;
  Finding finding{
      "limits", nearest->is_near(),
      fmt::format("{}: {}.", nearest->is_near() ? "It is near a limit" : "Its nearest limit",
                  describe_briefly(*nearest))};
  for (const LimitOutlook& each : limits) finding.details.push_back(describe(each));
  if (std::ranges::count(limits, Limit::Kind::kMemory, &Limit::kind) == 0) {
    finding.details.emplace_back("memory: unknown, since its cgroup is not mounted here");
  }
  findings.push_back(std::move(finding));
}

void Incident::add_growth(GrowthFinding found) {
  const std::vector<std::string> groups =
      describe_growth(found.diff ? found.diff->groups : std::vector<DiffGroup>());
  const int64_t bytes = found.live_bytes;
  growth_bytes = bytes;
  const std::string time = format_duration(found.between);
  resident_growth_bytes = found.resident_bytes;
  suspects = std::move(found.suspects);
  if (!suspects.empty()) {
    const bool is_native = suspects.front().native_bytes > 0;
    const int64_t most = is_native ? found.resident_bytes.value_or(0) : bytes;
    Finding finding{
        "growth", true,
        most > 0 ? fmt::format("The {} grew by {} in {}.",
                               is_native ? "resident size" : "live heap", format_bytes(most), time)
                 : fmt::format("Part of the {} grew steadily for {}.",
                               is_native ? "process" : "heap", time)};
    if (const auto cause = suspects.front().cause; cause != LeakSuspect::Cause::kUnknown) {
      finding.summary.insert(
          0, cause == LeakSuspect::Cause::kNeverFreed ? "A native leak. " : "Fragmentation. ");
    }
    for (const LeakSuspect& suspect : first(suspects, kMostDetails)) {
      finding.details.push_back(describe_suspect(suspect));
      if (std::string step = next_step_for(suspect); !step.empty()) finding.details.push_back(step);
    }
    if (!is_native && !groups.empty()) {
      finding.details.push_back("The largest group of new objects: " + groups.front());
    }
    findings.push_back(std::move(finding));
  } else if (found.is_alarming) {
    findings.push_back({"growth", true,
                        fmt::format("The live heap grew by {} in {}.", format_bytes(bytes), time),
                        groups});
  } else if (bytes > 0) {
    findings.push_back({"growth", false,
                        fmt::format("The live heap grew by {} in {}, but nowhere steadily.",
                                    format_bytes(bytes), time)});
  } else {
    findings.push_back({"growth", false, fmt::format("The live heap did not grow in {}.", time)});
  }
  if (suspects.empty() && found.resident_bytes) {
    const int64_t change = *found.resident_bytes;
    findings.back().details.push_back(
        change > 0 ? fmt::format("The resident size rose by {}. No native leak was found.",
                                 format_bytes(change))
                   : "The resident size did not rise.");
  }
  if (!found.diff) {
    findings.back().details.emplace_back(
        "The new objects are not listed for so large a cluster. Run this on the one process.");
    return;
  }
  auto report = std::make_unique<HeapDiffReport>(*std::move(found.diff),
                                                 HeapDiffReport::Context{.rows = kMostRows});
  growth.document = report->document();
  growth.report = std::move(report);
}

void Incident::add_profile(CpuFinding found) {
  Recording& recording = found.recording;
  const double samples = found.samples;
  const Duration elapsed = std::max(recording.profile.duration, Duration(1));
  cpu_percent = found.percent;
  const std::string used = *cpu_percent < 1 ? "under 1%" : fmt::format("{:.0f}%", *cpu_percent);
  Finding finding{"cpu", found.is_busy,
                  fmt::format("It used {} of a core for {}.", used, format_duration(elapsed))};
  if (found.has_enough_samples) {
    const CallGraph graph = call_graph_of(recording);
    const std::vector<PackageShare> packages = Packages(recording.profile).shares();
    const auto functions = rank_functions(graph, &CallGraph::Function::self);
    if (!functions.empty() && !packages.empty()) {
      finding.details = {fmt::format("The busiest function, with {}: {}",
                                     format_share(functions[0]->self, samples),
                                     shorten(function_label(functions[0]->frame), kLongestName)),
                         fmt::format("The busiest package, with {}: {}",
                                     format_share(packages[0].self, samples), packages[0].package)};
    }
    if (const std::string methods = describe_busiest_methods(recording.profile, samples);
        !methods.empty()) {
      finding.details.insert(finding.details.begin(),
                             "The application's busiest methods: " + methods);
    }
  }
  finding.details.insert(finding.details.end(), recording.notes.begin(), recording.notes.end());
  findings.push_back(std::move(finding));
  if (found.collector_samples) {
    findings.push_back({"collector",
                        true,
                        fmt::format("Garbage collection takes {} of the CPU time.",
                                    format_share(*found.collector_samples, samples)),
                        {"`heap track` shows which stacks allocate."}});
  }
  if (samples > 0) profile.flames = flames_of(recording, false);
  profile.report = std::make_unique<ProfileReport>(std::move(recording),
                                                   ProfileReport::View{.most_rows = kMostRows});
  profile.document = profile.report->document();
}

}  // namespace biopsy
