#include "fibers/cpu_time/rows.h"

#include <algorithm>
#include <map>

#include "fibers/cpu_time/add_time.h"

namespace biopsy {
namespace {

void absorb(UsageRow& row, const FiberUsage& fiber) {
  FiberUsage& sum = row.usage;
  ++row.fibers;
  sum.id = {};
  if (sum.spawned_at != fiber.spawned_at) sum.spawned_at.reset();
  add_time(sum.active, fiber.active);
  sum.switches += fiber.switches;
  sum.longest_run = std::max(sum.longest_run, fiber.longest_run);
  if (!fiber.runnable) return;
  if (!sum.runnable) sum.runnable = Duration();
  add_time(*sum.runnable, *fiber.runnable);
}

}  // namespace

std::vector<UsageRow> rank_fibers(const Usage& usage, UsageGrouping grouping) {
  std::vector<UsageRow> rows;
  std::map<std::pair<std::optional<std::string>, std::optional<Frame>>, size_t> groups;
  for (const FiberUsage& fiber : usage.fibers) {
    if (fiber.switches == 0 && fiber.runnable.value_or(Duration()) == Duration()) continue;
    size_t row = rows.size();
    if (grouping == UsageGrouping::kByName) {
      row = groups.try_emplace({fiber.name, fiber.name ? std::nullopt : fiber.spawned_at}, row)
                .first->second;
    }
    if (row == rows.size()) {
      rows.push_back({fiber});
    } else {
      absorb(rows[row], fiber);
    }
  }
  std::stable_sort(rows.begin(), rows.end(), [](const UsageRow& a, const UsageRow& b) {
    return a.usage.active > b.usage.active;
  });
  return rows;
}

}  // namespace biopsy
