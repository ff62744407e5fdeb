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
  std::optional<uint64_t> free_bytes;
};

std::array<Part, 7> parts_of(const ResidentSize& size) {
  return {{{"live_objects", "live objects", size.live_objects, true},
           {"garbage_and_free", "garbage and free slots", size.garbage_and_free, true,
            size.free_slots > 0 ? std::optional(size.free_slots) : std::nullopt},
           {"malloc", "malloc, besides objects", size.malloc, true, size.free_in_malloc},
           {"anonymous", "anonymous mappings", size.anonymous, true},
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
    if (!part.free_bytes) continue;
    const Part free{.bytes = *part.free_bytes};
    table.rows.push_back({Cell("  of that, free", Style::kFaint),
                          Cell(format_bytes(free.bytes), Style::kFaint),
                          Cell(share_of(free, size), Style::kFaint)});
  }
  table.rows.push_back(
      {Cell("in all", Style::kStrong), Cell(format_bytes(size.total()), Style::kStrong), "100%"});
  return table;
}

std::string summarize(const ResidentSize& size) {
  std::array<Part, 7> parts = parts_of(size);
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  std::vector<std::string> largest;
  for (const Part& part : std::span(parts).first(3)) {
    largest.push_back(share_of(part, size) + " " + part.title);
  }
  return join(largest, "; ");
}

std::vector<std::string> describe_half_empty_pages(const ResidentSize& size) {
  if (!is_much_to_be_free(size.free_slots, size.total())) return {};
  return {
      fmt::format("Fragmentation: {}, {} of the resident size, is free slots in the heap's pages.",
                  format_bytes(size.free_slots), share_of({.bytes = size.free_slots}, size)),
      "The heap once held far more objects. Avoid that peak, or call GC.compact after it."};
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
    const bool in_malloc = is_much_to_be_free(size->free_in_malloc.value_or(0), size->total());
    const bool in_pages = is_much_to_be_free(size->free_slots, size->total());
    json.field_or_null("fragmented", std::string(in_malloc  ? "malloc"
                                                 : in_pages ? "garbage_and_free"
                                                            : ""));
    json.objects("parts", parts_of(*size), [&](const Part& part) {
      json.field("name", part.key).field("bytes", part.bytes).field("estimated", part.is_estimate);
      json.field("free_bytes", part.free_bytes);
    });
  });
}

}  // namespace biopsy
