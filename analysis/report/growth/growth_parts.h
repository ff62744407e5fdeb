#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/io/json_writer.h"
#include "base/numbers.h"
#include "heap/dominators/dominator_tree.h"
#include "heap/queries/source_lines.h"
#include "report/render/document.h"
#include "report/render/rows.h"

// What the reports on a heap's tallies and their growth have in common.
namespace biopsy::growth {

inline constexpr size_t kDefaultRows = 50;

inline constexpr const char* kHowToTrace =
    "To trace, run `biopsy tracing on alloc -p PID`, and look again later.";

inline std::string describe(const Tally& tally) {
  return format_bytes(tally.bytes) + " in " + format_count(tally.objects, "object");
}

inline std::string describe(const SourceLine& site) {
  if (site.file.empty()) return "(untraced)";
  return site.line == 0 ? site.file : site.file + ":" + std::to_string(site.line);
}

inline Line skipped(uint64_t lines) {
  return {"Skipped " + format_count(lines, "line") + " that could not be read.", Style::kAlarm};
}

// Size, objects and `columns`, which `cells` fills, and a last row for those that do not fit.
template <typename Row>
Table tally_table(const std::vector<Row>& rows, size_t count, const std::vector<Column>& columns,
                  const auto& cells) {
  Table table{.columns = {{"Size", Column::Align::kRight}, {"Objects", Column::Align::kRight}}};
  table.columns.insert(table.columns.end(), columns.begin(), columns.end());
  for (const Row& row : first(rows, count)) {
    table.rows.push_back({format_bytes(row.tally.bytes), format_count(row.tally.objects)});
    for (Cell& cell : cells(row)) table.rows.back().push_back(std::move(cell));
  }
  if (rows.size() <= count) return table;
  Tally rest;
  for (const Row& row : std::span(rows).subspan(count)) rest += row.tally;
  table.rows.push_back(
      {{format_bytes(rest.bytes), Style::kFaint}, {format_count(rest.objects), Style::kFaint}});
  table.rows.back().resize(table.columns.size(), "");
  table.rows.back().back() = more_cell(rows.size() - count);
  return table;
}

inline void write(JsonWriter& json, const Tally& tally) {
  json.field("objects", tally.objects).field("bytes", tally.bytes);
}

inline void write(JsonWriter& json, const SourceLine& site) {
  json.field_or_null("file", site.file).field_or_null("line", site.line);
}

}  // namespace biopsy::growth
