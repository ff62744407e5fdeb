#include "heap/leaks/pace.h"

#include <algorithm>

namespace biopsy {
namespace {

constexpr double kMostFromOneInterval = 0.9;
constexpr double kLeastLastRate = 0.25;  // of the mean
constexpr int64_t kLeastEntriesBesideBurst = 10;
constexpr double kLeastCredibleMs = 1000;  // files that are closer were copied together

// In every interval, and by more than a trickle outside the best one.
bool rises_throughout(const Series& entries) {
  int64_t largest = 0;
  for (size_t i = 1; i < entries.size(); ++i) {
    if (entries[i] <= entries[i - 1]) return false;
    largest = std::max(largest, entries[i] - entries[i - 1]);
  }
  return gain(entries) - largest >= kLeastEntriesBesideBurst;
}

}  // namespace

bool keeps_pace(const Series& series, const std::vector<double>& intervals) {
  const size_t steps = intervals.size();
  size_t flat = 0;
  double rate = 0;
  double fastest = 0;
  double sum = 0;
  for (size_t i = 0; i < steps; ++i) {
    const int64_t step = series[i + 1] - series[i];
    if (step < 0) return false;
    if (step == 0) ++flat;
    rate = static_cast<double>(step) / intervals[i];
    fastest = std::max(fastest, rate);
    sum += rate;
  }
  return flat <= (steps - 1) / 3 && fastest <= kMostFromOneInterval * sum &&
         rate >= kLeastLastRate * sum / static_cast<double>(steps);
}

Pace::Pace(std::span<const HeapDigest> digests, Spacing spacing) : spacing_(spacing) {
  std::vector<double> timed;
  for (size_t i = 1; i < digests.size(); ++i) {
    timed.push_back(std::max(in_milliseconds(digests[i].taken_at - digests[i - 1].taken_at), 1.0));
  }
  if (spacing != Spacing::kTimed) schedules_.emplace_back(timed.size(), 1.0);
  if (spacing == Spacing::kTimed || std::ranges::min(timed) >= kLeastCredibleMs) {
    schedules_.push_back(std::move(timed));
  }
}

bool Pace::is_steady(const Series& series) const {
  return std::ranges::any_of(schedules_, [&](const std::vector<double>& intervals) {
    return keeps_pace(series, intervals);
  });
}

bool Pace::is_steady_in_entries(const Series& entries) const {
  if (is_steady(entries)) return true;
  if (spacing_ == Spacing::kTimed || !rises_throughout(entries)) return false;
  // One interval may have had nearly all the work. If it is not the last, a warm-up looks the same.
  const int64_t last = entries.back() - entries[entries.size() - 2];
  return spacing_ == Spacing::kAny ||
         static_cast<double>(last) >= kMostFromOneInterval * static_cast<double>(gain(entries));
}

}  // namespace biopsy
