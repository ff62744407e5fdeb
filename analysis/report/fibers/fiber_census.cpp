#include "report/fibers/fiber_census.h"

#include <algorithm>

#include "base/numbers.h"
#include "report/render/frame_text.h"

namespace biopsy {

void FiberCensus::add(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const Frame* site = snapshot.spawn_site_of(fiber);
  Counts& counts =
      by_site_[site != nullptr ? describe_place(snapshot.standard_library, *site) : ""];
  ++counts.fibers;
  counts.stuck += fiber.stuck != Fiber::Stuck::kNo ? 1 : 0;
}

std::vector<std::pair<std::string, FiberCensus::Counts>> FiberCensus::largest_first() const {
  std::vector<std::pair<std::string, Counts>> sites(by_site_.begin(), by_site_.end());
  std::ranges::stable_sort(sites, std::greater(),
                           [](const auto& site) { return site.second.fibers; });
  return sites;
}

Document FiberCensus::document() const {
  Table table{.columns = {{"Fibers", Column::Align::kRight},
                          {"Stuck", Column::Align::kRight},
                          {"Spawn site"}}};
  for (const auto& [site, counts] : largest_first()) {
    table.rows.push_back({format_count(counts.fibers), format_count(counts.stuck),
                          site.empty() ? "(not spawned)" : site});
  }
  return {table};
}

void FiberCensus::write_json(JsonWriter& json) const {
  json.objects("spawn_sites", largest_first(), [&](const auto& site) {
    json.field_or_null("site", site.first);
    json.field("fibers", site.second.fibers).field("stuck", site.second.stuck);
  });
}

}  // namespace biopsy
