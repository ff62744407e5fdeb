#include <algorithm>

#include "base/numbers.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/cluster_heaps.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/heap/sources/live_dump.h"
#include "commands/table.h"
#include "heap/dump_format/dump_reader.h"
#include "report/cluster/cluster_sums.h"
#include "report/growth/growth_parts.h"
#include "report/heap/find_report.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr size_t kRowsOfEachProcess = 5;

constexpr Option kType{"type", Kind::kText, "NAME", "of this type; repeat it for several", "-t"};
constexpr Option kString{"string", Kind::kText, "TEXT", "strings and symbols that contain TEXT",
                         "-s"};
constexpr Option kName{"name", Kind::kText, "NAME", "the class or module of this name"};
constexpr Option kFile{"file", Kind::kText, "PATH[:LINE]", "allocated in this file or folder"};
constexpr Option kLine{"line", Kind::kNumber, "N", "allocated on this line"};
constexpr Option kGeneration{"generation", Kind::kNumber, "N", "allocated in this generation",
                             "-g"};
constexpr Option kMinSize{"min-size", Kind::kBytes, "SIZE", "at least this large (4096, 10k, 2M)"};
constexpr Option kMinRetained{"min-retained", Kind::kBytes, "SIZE", "retaining at least this much"};

ObjectQuery query_of(const Arguments& arguments) {
  ObjectQuery query{.types = arguments.all(kType),
                    .generation = arguments.number(kGeneration),
                    .file = arguments.text(kFile),
                    .line = arguments.number(kLine),
                    .content = arguments.text(kString),
                    .name = arguments.text(kName),
                    .least_bytes = arguments.bytes(kMinSize).value_or(0),
                    .least_retained_bytes = arguments.bytes(kMinRetained).value_or(0)};
  const size_t colon = query.file && !query.line ? query.file->rfind(':') : std::string::npos;
  if (colon != std::string::npos) {
    query.line = parse_unsigned(query.file->substr(colon + 1));
    if (query.line) query.file->resize(colon);
  }
  return query;
}

// The graph has only the start of a long string, so the rest comes from the file.
void search_cut_strings(const LoadedHeap& loaded, const std::string& content, Matches& matches,
                        Monitor& monitor) {
  if (matches.cut_strings.empty() || !loaded.can_be_read_again()) return;
  std::vector<NodeId> found;
  auto next = matches.cut_strings.begin();
  dump_format::for_each_record(loaded.path, monitor,
                               [&](NodeId node, const dump_format::Record& record) {
                                 if (next == matches.cut_strings.end() || *next != node) return;
                                 ++next;
                                 if (record.text.find(content) != std::string_view::npos)
                                   found.push_back(node);
                               });
  if (!loaded.can_be_read_again()) return;
  matches.objects.insert(matches.objects.end(), found.begin(), found.end());
  matches.cut_strings.clear();
}

Matches search_heap(Heap& heap, const ObjectQuery& query, Monitor& monitor) {
  if (query.asks_for_origin()) require_allocation_records(heap);
  return search(heap.graph(), heap.dominators(monitor), query, monitor);
}

// An address means something only in its own process, so each process's objects are shown apart.
std::unique_ptr<Report> search_cluster(Invocation& invocation, const ObjectQuery& query) {
  const std::optional<size_t> rows = invocation.arguments().number(options::kCount);
  HeapColumns columns{.sites = true};
  if (query.content) columns.text_bytes = kWholeStrings;
  auto sums = std::make_unique<TypeSums>(rows);
  const auto examine = [&](const std::shared_ptr<Heap>& heap) {
    const Matches matches = search_heap(*heap, query, invocation.monitor());
    Tally total;
    for (const NodeId node : matches.objects) {
      const Tally one{1, heap->graph().bytes(node)};
      sums->add(heap->graph().type_name(node), one);
      total += one;
    }
    const auto report = [&](std::optional<size_t> most) {
      return HeapFindReport(HeapObjects(heap, invocation.monitor()), query, matches, most);
    };
    return ProcessResult{.figure = static_cast<double>(total.bytes),
                         .in_brief = total.objects == 0 ? "none" : growth::describe(total),
                         .in_full = report(rows.value_or(kRowsOfEachProcess)).document(),
                         .is_always_shown = true,
                         .write_json = detached_json(invocation, report(rows))};
  };
  Cluster cluster = survey_heaps(invocation, source_operand(invocation), columns, examine);
  return std::move(cluster).report(std::move(sums));
}

std::unique_ptr<Report> run(Invocation& invocation) {
  ObjectQuery query = query_of(invocation.arguments());
  if (invocation.arguments().has(options::kChildren)) return search_cluster(invocation, query);
  HeapColumns columns{.sites = true};
  if (query.content) columns.text_bytes = HeapColumns::all().text_bytes;
  const LoadedHeap loaded = load_source(invocation, source_operand(invocation), columns,
                                        query.content ? Strings::kSearchable : Strings::kPrefixes);
  Matches matches = search_heap(*loaded.heap, query, invocation.monitor());
  HeapObjects heap(loaded.heap, invocation.monitor());
  if (query.content) search_cut_strings(loaded, *query.content, matches, invocation.monitor());
  return std::make_unique<HeapFindReport>(std::move(heap), std::move(query), std::move(matches),
                                          invocation.arguments().number(options::kCount));
}

}  // namespace

Command heap_find_command() {
  return {
      .name = "heap find",
      .operands = "[SOURCE]",
      .most_operands = 1,
      .summary = "find objects by type, content, size or origin",
      .details = R"(
Lists the objects that meet every condition, those that retain the most first.
Give an address from it to `heap path`. Files, lines and generations are known
only for what Ruby allocated while tracing was on.

  biopsy heap find heap.json --type Array --min-size 1M
  biopsy heap find heap.json --string session: --file app/cart.rb:12)",
      .options = heap_source_options({kType, kString, kName, kFile, kLine, kGeneration, kMinSize,
                                      kMinRetained, options::kCount, options::kChildren}),
      .run = run};
}

}  // namespace biopsy
