#include "report/cluster/cluster_sums.h"

#include <algorithm>
#include <functional>

#include "report/growth/growth_parts.h"

namespace biopsy {
namespace {

constexpr size_t kDefaultRows = 20;

template <typename Key>
struct Sum {
  Key key;
  Tally tally;
};

template <typename Key>
std::vector<Sum<Key>> largest_first(const std::map<Key, Tally>& sums) {
  std::vector<Sum<Key>> rows;
  rows.reserve(sums.size());
  for (const auto& [key, tally] : sums) rows.push_back({key, tally});
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.tally.bytes; });
  return rows;
}

}  // namespace

Document SiteSums::document() const {
  Document document{growth::tally_table(
      largest_first(sums_), rows_.value_or(kDefaultRows), {{"Site"}},
      [](const auto& row) { return std::vector<Cell>{growth::describe(row.key)}; })};
  if (sums_.contains(SourceLine())) document.emplace_back(Paragraph{{growth::kHowToTrace}});
  return document;
}

void SiteSums::write_json(JsonWriter& json) const {
  const auto rows = largest_first(sums_);
  json.objects("sites", first(rows, rows_.value_or(SIZE_MAX)), [&](const auto& row) {
    growth::write(json, row.key);
    growth::write(json, row.tally);
  });
}

Document TypeSums::document() const {
  if (sums_.empty()) return {Paragraph{{"No object matches."}}};
  return {growth::tally_table(largest_first(sums_), rows_.value_or(kDefaultRows), {{"Type"}},
                              [](const auto& row) { return std::vector<Cell>{row.key}; })};
}

void TypeSums::write_json(JsonWriter& json) const {
  const auto rows = largest_first(sums_);
  json.objects("types", first(rows, rows_.value_or(SIZE_MAX)),
               [&](const auto& row) { growth::write(json.field("type", row.key), row.tally); });
}

}  // namespace biopsy
