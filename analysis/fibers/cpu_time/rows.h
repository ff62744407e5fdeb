#pragma once

#include "fibers/cpu_time/usage.h"

namespace biopsy {

// One fiber, or the sum of several, whose id is then null.
struct UsageRow {
  FiberUsage usage;
  uint64_t fibers = 1;
};

enum class UsageGrouping : bool { kByAddress, kByName };

// The fibers that ran or waited to, the most active first. By name, unnamed fibers go together if
// they were spawned in one place.
std::vector<UsageRow> rank_fibers(const Usage& usage, UsageGrouping grouping);

}  // namespace biopsy
