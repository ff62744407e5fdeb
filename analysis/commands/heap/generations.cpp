#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/cluster_heaps.h"
#include "commands/heap/sources/heap_source.h"
#include "commands/table.h"
#include "report/cluster/cluster_sums.h"
#include "report/growth/growth_parts.h"
#include "report/heap/generations_report.h"

namespace biopsy {
namespace {

constexpr Option kRows = options::reworded(
    options::kCount, "how many sites, types and strings to show (50)", "-c,--lines");

constexpr HeapColumns kHistogramColumns{.edges = false, .labels = false, .sites = true};
constexpr HeapColumns kDetailColumns{
    .edges = false, .sites = true, .hashes = true, .text_bytes = kShownStringBytes};

std::optional<GenerationChoice> choice_of(const std::vector<std::string>& operands) {
  if (operands.empty()) return std::nullopt;
  if (operands.back() == "all") return GenerationChoice();
  const std::optional<uint64_t> number = parse_unsigned(operands.back());
  if (number && *number < kNoGeneration) return GenerationChoice{*number};
  if (operands.size() == 1) return std::nullopt;
  throw UsageError(fmt::format("'{}' is not a generation.", operands.back()),
                   "Give a number from the histogram, or all.");
}

void require_generation(const std::vector<GenerationRow>& rows, uint32_t generation) {
  const auto matches = [&](const GenerationRow& row) { return row.generation == generation; };
  if (std::any_of(rows.begin(), rows.end(), matches)) return;
  if (rows.empty() || !rows.back().generation) {
    throw Error("the heap has no generations, since allocation tracing was off.",
                growth::kHowToTrace);
  }
  throw Error(fmt::format("the heap has no object of generation {}; its newest is {}.", generation,
                          *rows.back().generation),
              "Leave the number out to list them.");
}

std::unique_ptr<Report> report_on(const std::shared_ptr<Heap>& heap,
                                  std::optional<GenerationChoice> choice,
                                  std::optional<size_t> rows) {
  require_allocation_records(*heap);
  std::vector<GenerationRow> generations = tally_generations(heap->graph());
  if (choice && choice->only) require_generation(generations, *choice->only);
  return std::make_unique<HeapGenerationsReport>(heap, std::move(generations), choice, rows);
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::optional<GenerationChoice> choice = choice_of(invocation.arguments().operands());
  const std::optional<std::string> source = source_operand(invocation, choice ? 1 : 0);
  const HeapColumns& columns = choice ? kDetailColumns : kHistogramColumns;
  const std::optional<size_t> rows = invocation.arguments().number(kRows);
  if (!invocation.arguments().has(options::kChildren)) {
    return report_on(load_heap(invocation, source, columns), choice, rows);
  }
  auto sums = std::make_unique<SiteSums>(rows);
  Cluster cluster = survey_heaps(invocation, source, columns, [&](const auto& heap) {
    const std::unique_ptr<Report> report = report_on(heap, choice, rows);
    const AllocationTallies all =
        tally_allocations(heap->graph(), choice.value_or(GenerationChoice()));
    Tally traced;
    for (const SiteRow& row : all.sites) {
      sums->add(row.site, row.tally);
      if (!row.site.file.empty()) traced += row.tally;
    }
    return ProcessResult{.figure = static_cast<double>(all.total.bytes),
                         .in_brief = fmt::format("{}, {} traced", growth::describe(all.total),
                                                 format_count(traced.objects)),
                         .in_full = report->document(),
                         .write_json = detached_json(invocation, *report)};
  });
  return std::move(cluster).report(std::move(sums));
}

}  // namespace

Command heap_generations_command() {
  return {
      .name = "heap generations",
      .operands = "[SOURCE] [N|all]",
      .most_operands = 2,
      .summary = "show when and where objects were allocated",
      .details =
          "Counts objects by generation: the number of collections that had run when each\n"
          "was allocated. With N or all, lists the allocation sites, types and most\n"
          "repeated strings of that generation, or of the whole heap. Generations and\n"
          "sites are known only for objects allocated while tracing was on, in\n"
          "Ruby. For Crystal, use `heap track`.\n"
          "\n"
          "  biopsy heap generations heap.json 17 --lines 20",
      .options = heap_source_options({kRows, options::kChildren}),
      .run = run,
  };
}

}  // namespace biopsy
