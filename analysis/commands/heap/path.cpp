#include "commands/cli/shared_options.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/heap/path_report.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  Monitor& monitor = invocation.monitor();
  const auto [heap, node] = load_object(invocation, {.edge_notes = true, .sites = true});
  return std::make_unique<HeapPathReport>(
      HeapObjects(heap, monitor), find_root_path(*heap, node, monitor),
      heap->referrers(monitor).of(node), invocation.arguments().number(options::kCount));
}

}  // namespace

Command heap_path_command() {
  return {.name = "heap path",
          .operands = "[SOURCE] ADDRESS",
          .least_operands = 1,
          .most_operands = 2,
          .summary = "show why an object is alive",
          .details = R"(
Shows the shortest chain of references from a root to the object, and then all
that refers to it. A chain from the machine stack is shown only where there is
no other. For an unreachable object, it shows the garbage that holds it.

  biopsy heap path heap.json 0x7f3a10c8)",
          .options = heap_source_options({options::kCount}),
          .instead_of_children = kFindInCluster,
          .run = run};
}

}  // namespace biopsy
