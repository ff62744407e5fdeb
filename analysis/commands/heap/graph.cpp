#include "commands/cli/shared_options.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/heap/graph_report.h"

namespace biopsy {
namespace {

constexpr size_t kDefaultDepth = 2;
constexpr size_t kDefaultObjects = 40;

constexpr Option kDepth{"depth", Option::Kind::kNumber, "N",
                        "how many steps to follow each way; 2 by default"};
constexpr Option kObjects =
    options::reworded(options::kCount, "the most objects to draw; 40 by default");
constexpr Option kDot{"dot", Option::Kind::kText, "FILE", "write DOT to a file", "", Format::kDot};

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const auto [heap, node] = load_object(invocation, {.edge_notes = true, .sites = true});
  return std::make_unique<HeapGraphReport>(
      HeapObjects(heap, invocation.monitor()),
      find_neighbourhood(*heap, node, arguments.number(kDepth).value_or(kDefaultDepth),
                         arguments.number(kObjects).value_or(kDefaultObjects),
                         invocation.monitor()));
}

}  // namespace

Command heap_graph_command() {
  return {.name = "heap graph",
          .operands = "[SOURCE] ADDRESS",
          .least_operands = 1,
          .most_operands = 2,
          .summary = "draw an object's neighbourhood as DOT or Mermaid",
          .details = R"(
Draws an object with what refers to it, what it refers to, and, in thick arrows,
its chain to a root. Dashed arrows are conservative. It prints DOT by default.

  biopsy heap graph heap.json 0x7f3a10c8 | dot -Tsvg > object.svg
  biopsy heap graph heap.json 0x7f3a10c8 --format mermaid)",
          .options = heap_source_options({kDepth, kObjects, kDot}),
          .instead_of_children = kFindInCluster,
          .exports = {Format::kDot, Format::kMermaid},
          .default_format = Format::kDot,
          .run = run};
}

}  // namespace biopsy
