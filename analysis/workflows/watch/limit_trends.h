#pragma once

#include <deque>
#include <map>
#include <span>

#include "findings/limits.h"
#include "target/live_process.h"

namespace biopsy {

struct TrendPoint {
  Duration at{};
  double value = 0;
};

struct Trend {
  double per_second = 0;  // at present; 0 unless the values rise steadily
  Duration steady_for{};
};

// Nothing while there are too few to tell.
std::optional<Trend> trend_of(std::span<const TrendPoint> points);

// Follows a process's limits, and the pace at which it nears them.
class LimitTrends {
 public:
  // Throttling is given for about the last `span`.
  LimitTrends(const LiveProcess& process, Duration span)
      : reader_(process.open_limits()), span_(span) {}

  std::vector<LimitOutlook> read();

  LimitReader& reader() const { return *reader_; }

 private:
  std::unique_ptr<LimitReader> reader_;
  Duration span_;
  std::map<Limit::Kind, std::vector<TrendPoint>> history_;
  std::deque<std::pair<Duration, Limit>> throttling_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace biopsy
