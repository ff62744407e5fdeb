#include "workflows/incident/diagnoses.h"

#include <algorithm>

#include "heap/graph/vocabulary.h"
#include "heap/names/object_names.h"
#include "heap/queries/holders.h"
#include "profile/queries/packages.h"

namespace biopsy {
namespace {

constexpr double kLeastHolderShare = 0.1;
constexpr int64_t kLeastUnsteadyGrowth = 8 << 20;  // and a fifth of the heap
constexpr double kLeastSamples = 20;               // to name a function
constexpr double kBusyPercent = 80;
constexpr double kHighCollectorShare = 0.2;

// Ruby's hidden objects go by its tags, in capitals.
bool is_runtimes(const HeapGraph& graph, NodeId node) {
  const std::string& type = graph.type_name(node);
  return graph.kind(node) == ObjectKind::kInternal || node == graph.tracer() ||
         type == kThreadOwnerType || type == kThreadType || type == kFiberType ||
         type.starts_with("RubyVM") || type == "ARRAY" || type == "HASH" || type == "DATA";
}

}  // namespace

std::optional<MainHolder> find_main_holder(Heap& heap, Monitor& monitor) {
  const HeapGraph& graph = heap.graph();
  const std::vector<OutlineEntry> outline =
      outline_retained(graph, heap.dominators(monitor), kNoNode, {.least_share = 0.01});
  const uint64_t whole = outline[0].retained.bytes;
  const auto is_one = [](const OutlineEntry& entry) {
    return entry.example != kNoNode && entry.own.objects == 1;
  };
  const auto is_programs = [&](const OutlineEntry& entry) {
    return is_one(entry) && !is_runtimes(graph, entry.example) &&
           !is_buffer_type(graph.type_name(entry.example));
  };
  auto holder = std::ranges::max_element(outline, {}, [&](const OutlineEntry& entry) {
    return is_programs(entry) ? entry.retained.bytes : 0;
  });
  if (!is_programs(*holder) || static_cast<double>(holder->retained.bytes) <
                                   kLeastHolderShare * static_cast<double>(whole)) {
    return std::nullopt;
  }
  auto below = holder + 1;
  const auto is_child = [&] { return below != outline.end() && below->depth > (below - 1)->depth; };
  for (; is_child() && is_one(*below) && 2 * below->retained.bytes > holder->retained.bytes;
       ++below) {
    // A collection says more than its storage does.
    if (is_programs(*below)) holder = below;
  }
  MainHolder found{.entry = *holder, .path = find_root_path(heap, holder->example, monitor)};
  if (is_child() && below->example != kNoNode) found.through = *below;
  found.variable = name_paths(heap, {found.path.objects}, monitor).front();
  return found;
}

GrowthFinding judge_growth(const Heap* first, const Heap& last, LeakHunt hunt, Monitor& monitor) {
  std::optional<HeapDiff> diff;
  if (first != nullptr) {
    const HeapGraph* const graphs[] = {&first->graph(), &last.graph()};
    diff = diff_heaps(graphs, monitor, movement_of(last.origin()));
    diff->counted = std::vector<bool>();
  }
  const auto before = static_cast<int64_t>(hunt.reachable.front().bytes);
  const int64_t bytes = static_cast<int64_t>(hunt.reachable.back().bytes) - before;
  const bool is_alarming =
      !hunt.suspects.empty() || bytes >= std::max(kLeastUnsteadyGrowth, before / 5);
  return {std::move(diff),
          bytes,
          hunt.elapsed.value_or(Duration()),
          is_alarming,
          std::move(hunt.suspects),
          hunt.resident_growth};
}

CpuFinding judge_cpu(Recording recording) {
  CpuFinding cpu{.samples = call_graph_of(recording).total()};
  cpu.percent = 100 * cpu.samples * in_milliseconds(recording.period.value_or(Duration())) /
                in_milliseconds(std::max(recording.profile.duration, Duration(1)));
  cpu.is_busy = cpu.percent >= kBusyPercent;
  cpu.has_enough_samples = cpu.samples >= kLeastSamples;
  if (cpu.has_enough_samples) {
    for (const PackageShare& each : Packages(recording.profile).shares()) {
      if (each.package == kCollection && each.self > kHighCollectorShare * cpu.samples) {
        cpu.collector_samples = each.self;
      }
    }
  }
  cpu.recording = std::move(recording);
  return cpu;
}

}  // namespace biopsy
