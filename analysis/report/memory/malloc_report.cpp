#include "report/memory/malloc_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "heap/queries/resident_size.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

constexpr size_t kUsualRows = 10;
constexpr Column::Align kRight = Column::Align::kRight;

uint64_t sum_of(const MallocUse::Share& share) {
  return share.in_use_bytes + share.free_resident_bytes;
}

uint64_t whole_of(const MallocUse& use) {
  return use.resident_bytes != 0 ? use.resident_bytes : sum_of(use.total);
}

std::string name_of_malloc(const MallocUse& use) {
  return use.allocator == "jemalloc" ? use.allocator : use.allocator + "'s malloc";
}

void write_share(JsonWriter& json, const MallocUse::Share& share) {
  json.field("in_use_bytes", share.in_use_bytes);
  json.field("free_resident_bytes", share.free_resident_bytes);
}

// The largest first.
template <typename Row, typename Label>
Table table_of(std::vector<Row> rows, std::vector<Column> columns, size_t most, Label cells_of) {
  std::ranges::stable_sort(rows, std::greater(), sum_of);
  Table table{.columns = {{"In use", kRight}, {"Free, resident", kRight}}};
  table.columns.insert(table.columns.end(), columns.begin(), columns.end());
  for (const Row& row : first(rows, most)) {
    std::vector<Cell>& cells = table.rows.emplace_back(cells_of(row));
    cells.insert(cells.begin(),
                 {format_bytes(row.in_use_bytes), format_bytes(row.free_resident_bytes)});
  }
  if (rows.size() > most) table.rows.push_back(more_row(table, 2, rows.size() - most));
  return table;
}

}  // namespace

bool is_fragmented(const MallocUse& use) {
  return is_much_to_be_free(use.total.free_resident_bytes, whole_of(use));
}

std::string describe_fragmentation(const MallocUse& use) {
  const uint64_t free = use.total.free_resident_bytes;
  return fmt::format("Fragmentation: {}, {}% of {}, is free inside {}.", format_bytes(free),
                     std::min<uint64_t>(free * 100 / std::max<uint64_t>(whole_of(use), 1), 100),
                     use.resident_bytes != 0 ? "the resident size" : "what malloc holds",
                     name_of_malloc(use));
}

std::vector<std::string> remedies_for(const MallocUse& use) {
  const uint64_t free = use.total.free_resident_bytes;
  std::vector<std::string> lines;
  const bool trim_helps = use.allocator != "musl" && 4 * use.trim_bytes.value_or(free) >= free;
  if (!trim_helps) {
    lines.emplace_back("A trim cannot give that back. Only a restart does.");
  } else if (use.resident_bytes != 0) {
    lines.emplace_back("`biopsy heap trim -p PID` gives it back now, without a restart.");
  }
  if (use.allocator == "jemalloc") {
    lines.emplace_back(trim_helps ? "To prevent it, start with MALLOC_CONF=background_thread:true, "
                                    "which purges when idle."
                                  : "Long-lived allocations lie scattered over its slabs. `heap "
                                    "track --native` finds them.");
    return lines;
  }
  const auto holds_much = [&](const MallocUse::Arena& arena) {
    return arena.free_resident_bytes > free / (4 * use.arenas.size());
  };
  const auto arenas = std::ranges::count_if(use.arenas, holds_much);
  lines.push_back(arenas > 2 ? fmt::format("It lies in {} arenas. To prevent it, start with "
                                           "MALLOC_ARENA_MAX=2, or preload jemalloc.",
                                           arenas)
                             : "To prevent it, preload jemalloc. Fewer arenas would not help.");
  return lines;
}

Paragraph MallocReport::verdict() const {
  Paragraph text;
  if (is_fragmented(use_)) text.lines.emplace_back(describe_fragmentation(use_), Style::kAlarm);
  text.lines.emplace_back(fmt::format("{} has {} in use, and {} that is free but resident.",
                                      name_of_malloc(use_), format_bytes(use_.total.in_use_bytes),
                                      format_bytes(use_.total.free_resident_bytes)),
                          Style::kStrong);
  if (use_.resident_bytes != 0) {
    text.lines.emplace_back(fmt::format(
        "The resident size is {}.{}", format_bytes(use_.resident_bytes),
        use_.trim_bytes ? " A trim would give back " + format_bytes(*use_.trim_bytes) + "." : ""));
  }
  if (is_fragmented(use_)) {
    for (std::string& line : remedies_for(use_)) text.lines.emplace_back(std::move(line));
  } else {
    text.lines.emplace_back(
        "That is little fragmentation. If what is in use grows, run `biopsy heap leaks`.");
  }
  for (const std::string& note : use_.notes) text.lines.emplace_back(note, Style::kFaint);
  return text;
}

Document MallocReport::document() const {
  const size_t most = rows_.value_or(kUsualRows);
  const auto of_arena = [](const MallocUse::Arena& arena) { return std::vector<Cell>{arena.name}; };
  const auto of_size = [](const MallocUse::Size& size) {
    if (size.up_to == 0) return std::vector<Cell>{"unknown", ""};
    return std::vector<Cell>{"up to " + format_bytes(size.up_to), format_count(size.in_use_chunks)};
  };
  return {verdict(), Heading{"By arena"}, table_of(use_.arenas, {{"Arena"}}, most, of_arena),
          Heading{"By the size of each chunk"},
          table_of(use_.sizes, {{"Size"}, {"Chunks in use", kRight}}, most, of_size)};
}

void MallocReport::write_json(JsonWriter& json) const {
  json.field("allocator", use_.allocator);
  write_share(json, use_.total);
  json.field_or_null("resident_bytes", use_.resident_bytes).field("trim_bytes", use_.trim_bytes);
  json.field("fragmented", is_fragmented(use_));
  json.strings("remedies", is_fragmented(use_) ? remedies_for(use_) : std::vector<std::string>());
  json.objects("arenas", use_.arenas, [&](const MallocUse::Arena& arena) {
    write_share(json.field("name", arena.name), arena);
  });
  json.objects("sizes", use_.sizes, [&](const MallocUse::Size& size) {
    write_share(json.field_or_null("up_to", size.up_to), size);
    json.field("in_use_chunks", size.up_to != 0 ? std::optional(size.in_use_chunks) : std::nullopt);
  });
  json.strings("notes", use_.notes);
}

uint64_t TrimReport::released_bytes() const {
  return trim_.resident_before - std::min(trim_.resident_before, trim_.resident_after);
}

Document TrimReport::document() const {
  return {Paragraph{
      {Line(fmt::format("The trim gave back {}: the resident size went from {} to {}.",
                        format_bytes(released_bytes()), format_bytes(trim_.resident_before),
                        format_bytes(trim_.resident_after)),
            Style::kStrong)}}};
}

void TrimReport::write_json(JsonWriter& json) const {
  json.field("allocator", trim_.allocator).field("released_bytes", released_bytes());
  json.field("resident_before_bytes", trim_.resident_before);
  json.field("resident_after_bytes", trim_.resident_after);
}

}  // namespace biopsy
