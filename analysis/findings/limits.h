#pragma once

#include <optional>
#include <vector>

#include "base/duration.h"
#include "base/limit.h"

namespace biopsy {

// A limit, and where its use is heading.
struct LimitOutlook : Limit {
  std::optional<double> per_second;  // 0 unless it grows steadily; nothing while that is unknown
  Duration steady_for{};

  double percent() const {
    return limit == 0 ? 0 : 100 * static_cast<double>(used) / static_cast<double>(limit);
  }

  // Until only `reserve` is left. Nothing unless it grows.
  std::optional<Duration> time_left(uint64_t reserve = 0) const {
    constexpr double kLongest = 1e9;
    if (per_second.value_or(0) <= 0) return std::nullopt;
    const auto room = static_cast<double>(limit - std::min(limit, used + reserve));
    return Duration(static_cast<int64_t>(std::min(room / *per_second, kLongest) * 1e9));
  }

  // How far ahead the trend can be trusted. A program that warms up grows for a few seconds too.
  Duration foresight() const {
    return steady_for >= std::chrono::seconds(25) ? Duration::max() : 4 * steady_for;
  }

  // Whether someone on call should hear of it.
  bool is_near() const {
    if (kind == Kind::kThrottling) return percent() >= 25 && used >= 3;
    const bool is_soon = time_left().value_or(Duration::max()) < std::chrono::minutes(10);
    return percent() >= (kind == Kind::kMemory ? 85 : 60) || (is_soon && percent() >= 10);
  }
};

}  // namespace biopsy
