#include "report/growth/resident_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

struct Part {
  const char* key;
  const char* title;
  uint64_t bytes;
  bool is_estimate;
};

std::array<Part, 6> parts_of(const ResidentSize& size) {
  return {{{"live_objects", "live objects", size.live_objects, true},
           {"garbage_and_free", "garbage and free slots", size.garbage_and_free, true},
           {"malloc", "malloc, besides objects", size.malloc, true},
           {"stacks", "fiber and thread stacks", size.stacks, true},
           {"mapped_files", "mapped files", size.mapped_files, false},
           {"other", "the rest", size.other, true}}};
}

std::string share_of(const Part& part, const ResidentSize& size) {
  const auto whole = static_cast<double>(std::max<uint64_t>(size.total(), 1));
  return fmt::format("{:.0f}%", 100 * static_cast<double>(part.bytes) / whole);
}

}  // namespace

Table describe(const ResidentSize& size) {
  Table table;
  table.columns = {
      {"resident memory"}, {"size", Column::Align::kRight}, {"share", Column::Align::kRight}};
  for (const Part& part : parts_of(size)) {
    table.rows.push_back({fmt::format("{}{}", part.title, part.is_estimate ? " (estimate)" : ""),
                          format_bytes(part.bytes), share_of(part, size)});
  }
  table.rows.push_back(
      {Cell("in all", Style::kStrong), Cell(format_bytes(size.total()), Style::kStrong), "100%"});
  return table;
}

std::string summarize(const ResidentSize& size) {
  std::array<Part, 6> parts = parts_of(size);
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  std::vector<std::string> largest;
  for (const Part& part : std::span(parts).first(3)) {
    largest.push_back(share_of(part, size) + " " + part.title);
  }
  return join(largest, "; ");
}

std::string_view title_of_part(std::string_view key) {
  for (const Part& part : parts_of({})) {
    if (part.key == key) return part.title;
  }
  return key;
}

void write_json(JsonWriter& json, const std::optional<ResidentSize>& size,
                std::optional<int64_t> growth_bytes) {
  if (!size) {
    json.null();
    return;
  }
  json.object([&] {
    json.field("bytes", size->total()).field("growth_bytes", growth_bytes);
    json.objects("parts", parts_of(*size), [&](const Part& part) {
      json.field("name", part.key).field("bytes", part.bytes).field("estimated", part.is_estimate);
    });
  });
}

}  // namespace biopsy
