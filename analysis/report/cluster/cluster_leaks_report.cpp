#include "report/cluster/cluster_leaks_report.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "report/growth/growth_parts.h"
#include "report/growth/leak_suspect.h"

namespace biopsy {

void ClusterLeaksReport::add(int pid, const std::vector<LeakSuspect>& suspects) {
  for (const LeakSuspect& suspect : suspects) {
    const std::string holder = holder_of(suspect);
    // Two of one process that are described alike are different holders.
    const auto same = std::ranges::find_if(sums_, [&](const Sum& sum) {
      return sum.pids.back() != pid && holder_of(sum.suspect) == holder;
    });
    if (same == sums_.end()) {
      sums_.push_back({suspect, {pid}, suspect.growth});
      continue;
    }
    same->suspect.absorb(suspect);
    same->pids.push_back(pid);
    same->tally = same->suspect.growth;
  }
  std::ranges::stable_sort(sums_, std::greater(), [](const Sum& sum) { return sum.tally.bytes; });
}

Document ClusterLeaksReport::document() const {
  if (sums_.empty()) return {Paragraph{{Line("No leak found.", Style::kStrong)}}};
  Table table = growth::tally_table(
      sums_, rows_.value_or(kSuspectsShown), {{"Processes", Column::Align::kRight}, {"Holder"}},
      [](const Sum& sum) {
        return std::vector<Cell>{format_count(sum.pids.size()), headline_of(sum.suspect)};
      });
  table.columns[0].title = "Growth";
  return {table};
}

void ClusterLeaksReport::write_json(JsonWriter& json) const {
  json.objects("suspects", first(sums_, rows_.value_or(SIZE_MAX)), [&](const Sum& sum) {
    write_fields(json, sum.suspect);
    json.key("pids").array([&] {
      for (const int pid : sum.pids) json.value(pid);
    });
  });
}

}  // namespace biopsy
