#include "workflows/watch/limit_trends.h"

#include <algorithm>

namespace biopsy {
namespace {

using namespace std::chrono_literals;

// A sudden leak shows in the first, and one that comes in steps in the last.
constexpr Duration kWindows[] = {6s, 30s, 5min};
constexpr Duration kShortestTrend = 1900ms;  // three readings, a second apart
constexpr Duration kClosestPoints = 200ms;
constexpr size_t kParts = 3;

double rate_between(const TrendPoint& from, const TrendPoint& to) {
  return (to.value - from.value) * 1000 / std::max(in_milliseconds(to.at - from.at), 1.0);
}

// By the lowest point of each third, since a busy process takes and returns all the time. A single
// step rises between only two of them.
double rate_in(std::span<const TrendPoint> points) {
  TrendPoint lowest[kParts];
  for (size_t part = 0; part < kParts; ++part) {
    const size_t from = points.size() * part / kParts;
    const auto third = points.subspan(from, points.size() * (part + 1) / kParts - from);
    lowest[part] = {third.front().at, std::ranges::min(third, {}, &TrendPoint::value).value};
  }
  const double whole = rate_between(lowest[0], lowest[2]);
  const double slower =
      std::min(rate_between(lowest[0], lowest[1]), rate_between(lowest[1], lowest[2]));
  return slower > 0 && slower * 3 >= whole ? whole : 0;
}

}  // namespace

std::optional<Trend> trend_of(std::span<const TrendPoint> points) {
  if (points.size() < kParts || points.back().at - points.front().at < kShortestTrend) {
    return std::nullopt;
  }
  Trend trend;
  for (const Duration window : kWindows) {
    const auto first =
        std::ranges::lower_bound(points, points.back().at - window, {}, &TrendPoint::at);
    const auto recent = points.last(std::max<size_t>(points.end() - first, kParts));
    // What has fallen since, as after a trim, is no longer on its way up.
    if (recent.back().value <= recent[recent.size() / 2].value) continue;
    const double rate = rate_in(recent);
    if (rate > 0) trend = {std::max(trend.per_second, rate), recent.back().at - recent.front().at};
  }
  return trend;
}

std::vector<LimitOutlook> LimitTrends::read() {
  const Duration now = Clock::now() - start_;
  std::vector<LimitOutlook> outlooks;
  for (Limit& limit : reader_->read()) {
    if (limit.kind == Limit::Kind::kThrottling) {
      while (throttling_.size() > 1 && throttling_[1].first < now - span_) throttling_.pop_front();
      throttling_.emplace_back(now, limit);
      limit.used -= std::min(limit.used, throttling_.front().second.used);
      limit.limit -= std::min(limit.limit, throttling_.front().second.limit);
      if (throttling_.size() > 1) outlooks.push_back({limit});
      continue;
    }
    std::vector<TrendPoint>& points = history_[limit.kind];
    if (points.empty() || now - points.back().at >= kClosestPoints) {
      points.push_back({now, static_cast<double>(limit.used - std::min(limit.used, limit.ours))});
    }
    while (points.size() > kParts && now - points.front().at > std::end(kWindows)[-1]) {
      points.erase(points.begin());
    }
    const std::optional<Trend> trend = trend_of(points);
    outlooks.push_back(trend ? LimitOutlook{limit, trend->per_second, trend->steady_for}
                             : LimitOutlook{limit});
  }
  return outlooks;
}

}  // namespace biopsy
