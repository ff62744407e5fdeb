#include "commands/heap_source.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "report/heap_summary_report.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::optional<size_t> rows = invocation.arguments().number(options::kCount);
  const std::shared_ptr<Heap> heap = load_heap(invocation, source_operand(invocation), {});
  const DominatorTree& tree = heap->dominators(invocation.monitor());
  return std::make_unique<HeapSummaryReport>(
      summarize(heap->graph(), tree, rows.value_or(HeapSummaryReport::kDefaultRows)),
      heap->skipped_lines(), rows);
}

}  // namespace

Command heap_summary_command() {
  return {
      .name = "heap summary",
      .operands = "[SOURCE]",
      .most_operands = 1,
      .summary = "show what holds the memory",
      .details =
          "Lists the types that use the most memory, the objects and types that retain the\n"
          "most, and what is unreachable. An object retains itself and all that would be\n"
          "freed along with it. SOURCE is a heap dump (plain, gzip or zstd), or - for\n"
          "standard input.\n"
          "\n"
          "  biopsy heap summary heap.json -c 20",
      .options = {options::kCount},
      .run = run,
  };
}

}  // namespace biopsy
