#include "report/heap/generations_report.h"

#include "base/text.h"
#include "report/growth/growth_parts.h"

namespace biopsy {
namespace {

using growth::describe;

constexpr Column::Align kRight = Column::Align::kRight;
constexpr size_t kSitesOfAString = 5;
constexpr double kLongestBar = 30;

Document histogram(const std::vector<GenerationRow>& generations) {
  Tally total;
  uint64_t tallest = 1;
  size_t traced = 0;
  for (const GenerationRow& row : generations) {
    total += row.tally;
    if (!row.generation) continue;
    tallest = std::max(tallest, row.tally.bytes);
    ++traced;
  }
  Table table{.columns = {{"Generation", kRight}, {"Objects", kRight}, {"Size", kRight}, {""}}};
  for (const GenerationRow& row : generations) {
    const double share = static_cast<double>(row.tally.bytes) / static_cast<double>(tallest);
    table.rows.push_back({row.generation ? std::to_string(*row.generation) : "untraced",
                          format_count(row.tally.objects), format_bytes(row.tally.bytes),
                          std::string(row.generation ? size_t(share * kLongestBar) : 0, '#')});
  }
  return {Paragraph{{describe(total) + ", from " + format_count(traced, "traced generation")}},
          table};
}

Table site_table(const std::vector<SiteRow>& sites, size_t rows) {
  return growth::tally_table(sites, rows, {{"References", kRight}, {"Site"}}, [](const auto& row) {
    return std::vector<Cell>{format_count(row.references), describe(row.site)};
  });
}

Table string_table(const HeapGraph& graph, const std::vector<RepeatedString>& strings) {
  const auto cells = [&](const RepeatedString& string) {
    std::vector<Line> lines{graph.label(string.example, kShownStringBytes)};
    for (const SiteRow& row : first(string.sites, kSitesOfAString)) {
      lines.emplace_back("  " + format_count(row.tally.objects) + " at " + describe(row.site),
                         Style::kFaint);
    }
    if (string.sites.size() > kSitesOfAString) {
      lines.emplace_back("  … " + format_count(string.sites.size() - kSitesOfAString, "more site"),
                         Style::kFaint);
    }
    return std::vector<Cell>{Cell(lines)};
  };
  return growth::tally_table(strings, strings.size(), {{"String"}}, cells);
}

Document allocations(const HeapGraph& graph, GenerationChoice choice, size_t rows) {
  AllocationTallies all = tally_allocations(graph, choice);
  const std::string title =
      choice.only ? "Generation " + std::to_string(*choice.only) : "All generations";
  Document document{Paragraph{{title + ": " + describe(all.total)}}};
  const auto add = [&](const char* heading, Table table) {
    document.emplace_back(Heading{heading});
    document.emplace_back(std::move(table));
  };
  if (all.sites.size() > 1) {
    add("Sites by memory", site_table(all.sites, rows));
    std::stable_sort(all.sites.begin(), all.sites.end(), [](const SiteRow& a, const SiteRow& b) {
      return a.tally.objects > b.tally.objects;
    });
    add("Sites by count", site_table(all.sites, rows));
    std::stable_sort(all.sites.begin(), all.sites.end(), [](const SiteRow& a, const SiteRow& b) {
      return a.references > b.references;
    });
    add("Sites by references held", site_table(all.sites, rows));
  } else {
    add("Sites", site_table(all.sites, rows));
  }
  add("Types by count", growth::tally_table(all.types, rows, {{"Type"}}, [](const TypeRow& row) {
        return std::vector<Cell>{row.type};
      }));
  const std::vector<RepeatedString> strings = repeated_strings(graph, choice, rows);
  if (!strings.empty()) add("Most repeated strings", string_table(graph, strings));
  return document;
}

}  // namespace

Document HeapGenerationsReport::document() const {
  Document document =
      choice_ ? allocations(heap_->graph(), *choice_, rows_.value_or(growth::kDefaultRows))
              : histogram(generations_);
  Paragraph notes;
  if (!generations_.empty() && !generations_[0].generation && !(choice_ && choice_->only)) {
    notes.lines = {"Untraced objects were allocated while allocation tracing was off.",
                   growth::kHowToTrace};
  }
  if (heap_->skipped_lines() > 0) notes.lines.push_back(growth::skipped(heap_->skipped_lines()));
  if (!notes.lines.empty()) document.emplace_back(notes);
  return document;
}

void HeapGenerationsReport::write_json(JsonWriter& json) const {
  json.objects("generations", generations_, [&](const GenerationRow& row) {
    json.field("generation", row.generation);
    growth::write(json, row.tally);
  });
  json.field("skipped_lines", heap_->skipped_lines());
  if (!choice_) return;

  const HeapGraph& graph = heap_->graph();
  const size_t rows = rows_.value_or(SIZE_MAX);
  const AllocationTallies all = tally_allocations(graph, *choice_);
  const auto write_site = [&](const SiteRow& row) {
    growth::write(json, row.site);
    growth::write(json, row.tally);
  };
  json.objects("sites", first(all.sites, rows), [&](const SiteRow& row) {
    write_site(row);
    json.field("references", row.references);
  });
  json.objects("types", first(all.types, rows),
               [&](const TypeRow& row) { growth::write(json.field("type", row.type), row.tally); });
  json.objects("strings", repeated_strings(graph, *choice_, rows), [&](const RepeatedString& row) {
    json.field("value", prefix_of(graph.text(row.example), kShownStringBytes));
    json.field("length", graph.length(row.example));
    growth::write(json, row.tally);
    json.objects("sites", row.sites, write_site);
  });
}

}  // namespace biopsy
