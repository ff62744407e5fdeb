#include "commands/heap/sources/cluster_heaps.h"

#include <algorithm>
#include <map>

#include "commands/cli/shared_options.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/heap/sources/live_dump.h"
#include "report/growth/growth_parts.h"
#include "report/heap/summary_report.h"
#include "report/heap/types_report.h"

namespace biopsy {

Cluster survey_heaps(Invocation& invocation, const std::optional<std::string>& source,
                     const HeapColumns& columns, const ExamineHeap& examine) {
  if (source) throw children_of_a_file();
  const DumpOptions options = dump_options(invocation.arguments());
  return Cluster(invocation, [&](Target& target, int /*pid*/) {
    const TakenHeap taken = take_heap(invocation.runtimes().detect(target), target, options,
                                      columns, invocation.monitor());
    ProcessResult result = examine(taken.heap);
    result.write_json = [own = std::move(result.write_json),
                         pause = taken.pause](JsonWriter& json) {
      own(json);
      json.field("pause_ms", in_milliseconds(pause));
    };
    return result;
  });
}

std::function<void(JsonWriter&)> detached_json(const Invocation& invocation, const Report& report) {
  const auto fields = std::make_shared<StringSink>();
  if (invocation.writes(Format::kJson)) {
    JsonWriter json(*fields);
    report.write_json(json);
  }
  return [fields](JsonWriter& json) { json.splice(fields->text()); };
}

std::unique_ptr<Report> survey_types(Invocation& invocation) {
  const std::optional<size_t> rows = invocation.arguments().number(options::kCount);
  Monitor& monitor = invocation.monitor();

  std::map<std::string, TypeTallies> sums;
  uint64_t skipped_lines = 0;
  const auto examine = [&](const std::shared_ptr<Heap>& heap) {
    const DominatorTree& tree = heap->dominators(monitor);
    const std::vector<NamedTallies> types = list_types(heap->graph(), tree);
    for (const NamedTallies& each : types) {
      TypeTallies& sum = sums[each.type];
      sum.live += each.tallies.live;
      sum.retained += each.tallies.retained;
      sum.unreachable += each.tallies.unreachable;
    }
    skipped_lines += heap->skipped_lines();
    const Tally live = tree.retained(kNoNode);
    const auto write_json = [live](JsonWriter& json) {
      json.key("reachable").object([&] { growth::write(json, live); });
    };
    return ProcessResult{.figure = static_cast<double>(live.bytes),
                         .in_brief = growth::describe(live) +
                                     (types.empty() ? "" : ", the most in " + types.front().type),
                         .in_full = HeapSummaryReport(heap, {.rows = rows}, monitor).document(),
                         .write_json = write_json};
  };
  Cluster cluster = survey_heaps(invocation, source_operand(invocation), {}, examine);

  std::vector<NamedTallies> merged;
  for (const auto& [type, tallies] : sums) merged.push_back({type, tallies});
  std::ranges::stable_sort(merged, std::greater(),
                           [](const NamedTallies& each) { return each.tallies.live.bytes; });
  return std::move(cluster).report(
      std::make_unique<HeapTypesReport>(std::move(merged), skipped_lines, rows));
}

}  // namespace biopsy
