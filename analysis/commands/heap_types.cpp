#include "commands/heap_source.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "report/heap_types_report.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::shared_ptr<Heap> heap =
      load_heap(invocation, source_operand(invocation), {.labels = false});
  return std::make_unique<HeapTypesReport>(
      list_types(heap->graph(), heap->dominators(invocation.monitor())), heap->skipped_lines(),
      invocation.arguments().number(options::kCount));
}

}  // namespace

Command heap_types_command() {
  return {
      .name = "heap types",
      .operands = "[SOURCE]",
      .most_operands = 1,
      .summary = "count the objects of each type",
      .details =
          "Lists each type's reachable objects, their own size, and what they retain: all\n"
          "that would be freed along with them. Unreachable objects are counted apart.\n"
          "\n"
          "  biopsy heap types heap.json -c 20",
      .options = heap_source_options({options::kCount}),
      .run = run,
  };
}

}  // namespace biopsy
