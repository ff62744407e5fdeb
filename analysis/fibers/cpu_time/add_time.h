#pragma once

#include <algorithm>

#include "base/duration.h"

namespace biopsy {

// Stops at the largest Duration, which only the times of a damaged trace can reach.
inline void add_time(Duration& total, Duration length) {
  total += std::min(length, Duration::max() - total);
}

}  // namespace biopsy
