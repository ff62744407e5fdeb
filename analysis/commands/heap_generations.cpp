#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "commands/heap_source.h"
#include "commands/table.h"
#include "report/growth_parts.h"
#include "report/heap_generations_report.h"

namespace biopsy {
namespace {

constexpr Option kRows{"count", Option::Kind::kNumber, "N",
                       "how many sites, types and strings to show (50)", "-c,--lines"};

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

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::optional<GenerationChoice> choice = choice_of(invocation.arguments().operands());
  const std::shared_ptr<Heap> heap =
      load_heap(invocation, source_operand(invocation, choice ? 1 : 0),
                choice ? kDetailColumns : kHistogramColumns);
  require_allocation_records(*heap);
  std::vector<GenerationRow> generations = tally_generations(heap->graph());
  if (choice && choice->only) require_generation(generations, *choice->only);
  return std::make_unique<HeapGenerationsReport>(heap, std::move(generations), choice,
                                                 invocation.arguments().number(kRows));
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
      .options = heap_source_options({kRows}),
      .run = run,
  };
}

}  // namespace biopsy
