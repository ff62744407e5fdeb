#include <charconv>

#include "base/error.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/cluster_heaps.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/heap/summary_report.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr Option kRoot{"root", Kind::kAddress, "ADDRESS", "look only at what this object retains",
                       "-r"};
constexpr Option kFlameGraph{"flamegraph", Kind::kText,
                             "FILE",       "write a flame graph of retained memory (.svg, .html)",
                             "-f",         Format::kSvg};
constexpr Option kDot{"dot", Kind::kText, "FILE", "write the dominator tree for Graphviz",
                      "",    Format::kDot};
constexpr Option kFolded{"folded", Kind::kText,    "FILE", "write the flame graph as folded stacks",
                         "",       Format::kFolded};
constexpr Option kThreshold{"threshold", Kind::kText, "SHARE",
                            "draw apart what retains this share, such as 0.01", "-t"};
constexpr Option kTypesOnly{"class-name-only", Kind::kFlag, "",
                            "draw types, without addresses or content"};

std::vector<Format> exports() {
  return {Format::kSvg, Format::kHtml, Format::kDot, Format::kFolded, Format::kHeapSnapshot};
}

std::optional<double> threshold(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.text(kThreshold);
  if (!text) return std::nullopt;
  double share = -1;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, share).ptr == end && share >= 0 && share <= 1)
    return share;
  throw UsageError("heap summary: --threshold takes a share from 0 to 1, not \"" + *text + "\".",
                   "For one percent, give 0.01.");
}

// A snapshot is browsed object by object, so it is worth more of each string.
HeapColumns columns_for(const Invocation& invocation) {
  if (!invocation.writes(Format::kHeapSnapshot)) return {.edge_notes = true};
  return {.edge_notes = true, .text_bytes = HeapColumns::all().text_bytes};
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  if (arguments.has(options::kChildren)) {
    forbid_with_children(arguments, {kRoot});
    forbid_with_children(invocation, exports());
    return survey_types(invocation);
  }
  HeapSummaryReport::Request request{.rows = arguments.number(options::kCount),
                                     .drawing = {threshold(arguments), arguments.has(kTypesOnly)}};
  std::shared_ptr<Heap> heap =
      load_heap(invocation, source_operand(invocation), columns_for(invocation));
  if (const std::optional<Address> address = arguments.address(kRoot)) {
    request.root = heap->find(*address);
    if (request.root == kNoNode) {
      throw Error("no object of this heap starts at " + to_string(*address) + ".",
                  "Take an address from the summary of the same heap, without --root.");
    }
  }
  return std::make_unique<HeapSummaryReport>(std::move(heap), request, invocation.monitor());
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
          "  biopsy heap summary heap.json -c 20\n"
          "  biopsy heap summary heap.json -r 0x7f3a10 -f retained.svg\n"
          "  biopsy heap summary heap.json -o app.heapsnapshot",
      .options = heap_source_options({options::kCount, options::kChildren, kRoot, kFlameGraph, kDot,
                                      kFolded, kThreshold, kTypesOnly}),
      .exports = exports(),
      .run = run,
  };
}

}  // namespace biopsy
