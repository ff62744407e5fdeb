#pragma once

#include <algorithm>
#include <vector>

namespace biopsy {

// Whether a process's figure is well above the median of the other workers'. Their parent does
// other work, so it is no yardstick.
inline bool is_far_above(double figure, std::vector<double> other_workers) {
  constexpr double kTimesTheMedian = 1.5;
  std::ranges::sort(other_workers);
  return !other_workers.empty() &&
         figure > kTimesTheMedian * other_workers[other_workers.size() / 2];
}

}  // namespace biopsy
