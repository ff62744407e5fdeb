#pragma once

#include <algorithm>
#include <vector>

namespace biopsy {

// Whether a process's figure is well above the median of the others', and by at least `margin`.
inline bool is_far_above(double figure, std::vector<double> others, double margin = 0) {
  constexpr double kTimesTheMedian = 1.5;
  if (others.empty()) return false;
  std::ranges::sort(others);
  const double usual = std::max(others[others.size() / 2], 0.0);
  return figure > kTimesTheMedian * usual && figure >= usual + margin;
}

}  // namespace biopsy
