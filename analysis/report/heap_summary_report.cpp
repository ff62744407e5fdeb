#include "report/heap_summary_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"

namespace biopsy {
namespace {

constexpr Column::Align kRight = Column::Align::kRight;

// Retained sizes overlap, so those of the rows that are left out have no sum.
enum class Rest : bool { kSummed, kCounted };

std::span<const TypeRow> first(const std::vector<TypeRow>& rows, size_t count) {
  return std::span(rows).first(std::min(count, rows.size()));
}

std::string describe(const Tally& tally) {
  return fmt::format("{} in {}", format_bytes(tally.bytes), format_count(tally.objects, "object"));
}

std::vector<Cell> figures(const Tally& part, const Tally& whole, Style style = Style::kPlain) {
  const double share = static_cast<double>(part.bytes) / std::max<double>(whole.bytes, 1);
  return {{format_bytes(part.bytes), style},
          {fmt::format("{:.1f}%", 100 * share), style},
          {format_count(part.objects), style}};
}

Table table_of_figures(const char* size_title) {
  return {.columns = {{size_title, kRight}, {"Share", kRight}, {"Objects", kRight}, {"Type"}}};
}

Table type_table(const std::vector<TypeRow>& types, size_t rows, const Tally& whole, Rest rest) {
  Table table = table_of_figures(rest == Rest::kSummed ? "Size" : "Retained");
  for (const TypeRow& row : first(types, rows)) {
    table.rows.emplace_back(figures(row.tally, whole)).emplace_back(row.type);
  }
  if (types.size() <= rows) return table;
  Tally others;
  for (const TypeRow& row : std::span(types).subspan(rows)) others += row.tally;
  table.rows
      .emplace_back(rest == Rest::kSummed ? figures(others, whole, Style::kFaint)
                                          : std::vector<Cell>{"", "", ""})
      .emplace_back("… " + format_count(types.size() - rows, "more type"), Style::kFaint);
  return table;
}

Table retainer_table(const HeapSummary& summary) {
  Table table = table_of_figures("Retained");
  table.columns.insert(table.columns.end(), {{"Address"}, {"Label"}});
  for (const Retainer& each : summary.top_retainers) {
    std::vector<Cell>& row = table.rows.emplace_back(figures(each.retained, summary.reachable));
    row.insert(row.end(), {each.type, to_string(each.address), each.label});
  }
  if (const uint64_t others = summary.reachable.objects - summary.top_retainers.size()) {
    table.rows.push_back(
        {"", "", "", {"… " + format_count(others) + " more", Style::kFaint}, "", ""});
  }
  return table;
}

Paragraph totals(const HeapSummary& summary, uint64_t skipped_lines) {
  Paragraph paragraph;
  if (summary.roots_are_inferred) {
    paragraph.lines = {"In the dump: " + describe(summary.reachable),
                       "Unreachable: unknown, since the dump has no roots"};
  } else {
    paragraph.lines = {"Reachable:   " + describe(summary.reachable),
                       "Unreachable: " + describe(summary.unreachable)};
  }
  if (skipped_lines > 0) {
    paragraph.lines.emplace_back("Skipped:     " + format_count(skipped_lines, "line"),
                                 Style::kAlarm);
  }
  return paragraph;
}

}  // namespace

Document HeapSummaryReport::document() const {
  const size_t rows = rows_.value_or(kDefaultRows);
  Document document{
      totals(summary_, skipped_lines_),
      Heading{"Types using the most live memory"},
      type_table(summary_.by_type, rows, summary_.reachable, Rest::kSummed),
      Heading{"Objects retaining the most memory"},
      retainer_table(summary_),
      Heading{"Types retaining the most memory"},
      type_table(summary_.retained_by_type, rows, summary_.reachable, Rest::kCounted),
  };
  if (summary_.unreachable.objects > 0) {
    document.emplace_back(Heading{"Unreachable objects, by type"});
    document.emplace_back(
        type_table(summary_.unreachable_by_type, rows, summary_.unreachable, Rest::kSummed));
  }
  return document;
}

void HeapSummaryReport::write_json(JsonWriter& json) const {
  const auto write_tally = [&](const Tally& tally) {
    json.field("objects", tally.objects).field("bytes", tally.bytes);
  };
  const auto write_types = [&](std::string_view key, const std::vector<TypeRow>& types) {
    json.objects(key, first(types, rows_.value_or(types.size())), [&](const TypeRow& row) {
      json.field("type", row.type);
      write_tally(row.tally);
    });
  };
  json.key("reachable").object([&] { write_tally(summary_.reachable); });
  json.key("unreachable").object([&] { write_tally(summary_.unreachable); });
  json.field("roots_inferred", summary_.roots_are_inferred).field("skipped_lines", skipped_lines_);
  write_types("by_type", summary_.by_type);
  write_types("retained_by_type", summary_.retained_by_type);
  write_types("unreachable_by_type", summary_.unreachable_by_type);
  json.objects("top_retainers", summary_.top_retainers, [&](const Retainer& each) {
    json.field("address", each.address).field("type", each.type).field_or_null("label", each.label);
    json.field("retained_objects", each.retained.objects);
    json.field("retained_bytes", each.retained.bytes);
  });
}

}  // namespace biopsy
