#include "report/heap/types_report.h"

#include "base/numbers.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

constexpr size_t kDefaultRows = 40;
constexpr Column::Align kRight = Column::Align::kRight;

// Retained sizes overlap, so they have no sum.
std::vector<Cell> sum_row(std::span<const NamedTallies> types, const std::string& name,
                          Style style) {
  Tally live;
  Tally unreachable;
  for (const NamedTallies& each : types) {
    live += each.tallies.live;
    unreachable += each.tallies.unreachable;
  }
  return {{format_count(live.objects), style},
          {format_bytes(live.bytes), style},
          "",
          {format_count(unreachable.objects), style},
          {name, style}};
}

void add_reach(Table& table, std::span<const NamedTallies> types) {
  constexpr ptrdiff_t kAfterRetained = 3;
  table.columns.insert(table.columns.begin() + kAfterRetained, {"Reaches", kRight});
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const std::optional<Tally> reaches = i < types.size() ? types[i].reaches : std::nullopt;
    table.rows[i].emplace(table.rows[i].begin() + kAfterRetained,
                          reaches ? format_bytes(reaches->bytes) : "");
  }
}

}  // namespace

std::span<const NamedTallies> HeapTypesReport::shown(size_t usual_rows) const {
  return first(types_, rows_.value_or(usual_rows));
}

Document HeapTypesReport::document() const {
  Table table{.columns = {{"Objects", kRight},
                          {"Size", kRight},
                          {"Retained", kRight},
                          {"Unreachable", kRight},
                          {"Type"}}};
  for (const NamedTallies& each : shown(kDefaultRows)) {
    const TypeTallies& tallies = each.tallies;
    table.rows.push_back({format_count(tallies.live.objects), format_bytes(tallies.live.bytes),
                          format_bytes(tallies.retained.bytes),
                          format_count(tallies.unreachable.objects), each.type});
  }
  const auto rest = std::span(types_).subspan(table.rows.size());
  if (!rest.empty()) {
    table.rows.push_back(
        sum_row(rest, "… " + format_count(rest.size(), "more type"), Style::kFaint));
  }
  table.rows.push_back(sum_row(types_, "in all", Style::kStrong));
  if (!types_.empty() && types_[0].reaches) add_reach(table, shown(kDefaultRows));
  return {table};
}

void HeapTypesReport::write_json(JsonWriter& json) const {
  json.objects("types", shown(types_.size()), [&](const NamedTallies& each) {
    const TypeTallies& tallies = each.tallies;
    json.field("type", each.type);
    json.field("objects", tallies.live.objects).field("bytes", tallies.live.bytes);
    json.field("retained_objects", tallies.retained.objects);
    json.field("retained_bytes", tallies.retained.bytes);
    json.field("unreachable_objects", tallies.unreachable.objects);
    json.field("unreachable_bytes", tallies.unreachable.bytes);
    if (!each.reaches) return;
    json.field("reachable_objects", each.reaches->objects);
    json.field("reachable_bytes", each.reaches->bytes);
  });
  json.field("skipped_lines", skipped_lines_);
}

}  // namespace biopsy
