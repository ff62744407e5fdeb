#include "commands/cluster_heaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/numbers.h"
#include "commands/live_dump.h"
#include "commands/shared_options.h"
#include "report/heap_summary_report.h"
#include "report/heap_types_report.h"

namespace biopsy {

std::unique_ptr<Report> survey_heaps(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (!arguments.operands().empty()) {
    throw UsageError("--children is for a process, not for a file.",
                     "Name the parent with -p PID.");
  }
  for (const Format format :
       {Format::kSvg, Format::kHtml, Format::kDot, Format::kFolded, Format::kHeapSnapshot}) {
    if (!invocation.writes(format)) continue;
    throw UsageError(
        fmt::format("--children cannot write {}, which shows one heap.", name_of(format)),
        "Find the process with --children first, and then name it with -p.");
  }
  const DumpOptions options = dump_options(arguments);
  const std::optional<size_t> rows = arguments.number(options::kCount);
  Monitor& monitor = invocation.monitor();

  std::map<std::string, TypeTallies> sums;
  uint64_t skipped_lines = 0;
  Cluster cluster(invocation, [&](Target& target, int /*pid*/) {
    const TakenHeap taken = take_heap(target, options, {}, monitor);
    const DominatorTree& tree = taken.heap->dominators(monitor);
    const std::vector<NamedTallies> types = list_types(taken.heap->graph(), tree);
    for (const NamedTallies& each : types) {
      TypeTallies& sum = sums[each.type];
      sum.live += each.tallies.live;
      sum.retained += each.tallies.retained;
      sum.unreachable += each.tallies.unreachable;
    }
    skipped_lines += taken.heap->skipped_lines();
    const Tally live = tree.retained(kNoNode);
    const auto write_json = [live, pause = taken.pause](JsonWriter& json) {
      json.key("reachable").object([&] {
        json.field("objects", live.objects).field("bytes", live.bytes);
      });
      json.field("pause_ms", in_milliseconds(pause));
    };
    return ProcessResult{
        .figure = static_cast<double>(live.bytes),
        .in_brief = fmt::format("{} in {}{}", format_bytes(live.bytes),
                                format_count(live.objects, "object"),
                                types.empty() ? "" : ", the most in " + types.front().type),
        .in_full = HeapSummaryReport(taken.heap, {.rows = rows}, monitor).document(),
        .write_json = write_json};
  });

  std::vector<NamedTallies> merged;
  for (const auto& [type, tallies] : sums) merged.push_back({type, tallies});
  std::ranges::stable_sort(merged, std::greater(),
                           [](const NamedTallies& each) { return each.tallies.live.bytes; });
  return std::move(cluster).report(
      std::make_unique<HeapTypesReport>(std::move(merged), skipped_lines, rows));
}

}  // namespace biopsy
