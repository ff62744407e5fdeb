#include "commands/cli/shared_options.h"
#include "commands/heap/sources/cluster_heaps.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "heap/dominators/type_reach.h"
#include "report/heap/types_report.h"

namespace biopsy {
namespace {

constexpr Option kReachable{"reachable", Option::Kind::kFlag, "",
                            "add all that each type leads to, shared or not"};

std::unique_ptr<Report> run(Invocation& invocation) {
  if (invocation.arguments().has(options::kChildren)) {
    forbid_with_children(invocation.arguments(), {kReachable});
    return survey_types(invocation);
  }
  const std::shared_ptr<Heap> heap =
      load_heap(invocation, source_operand(invocation), {.labels = false});
  const DominatorTree& tree = heap->dominators(invocation.monitor());
  std::vector<NamedTallies> types = list_types(heap->graph(), tree);
  if (invocation.arguments().has(kReachable)) {
    const std::vector<Tally> reach = reach_of_types(heap->graph(), tree, invocation.monitor());
    for (NamedTallies& each : types) each.reaches = reach[each.id];
  }
  return std::make_unique<HeapTypesReport>(std::move(types), heap->skipped_lines(),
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
      .options = heap_source_options({options::kCount, kReachable, options::kChildren}),
      .run = run,
  };
}

}  // namespace biopsy
