#include "commands/watch/flight_recorder.h"

#include <utility>

#include "base/budget/budget.h"

namespace biopsy {

FlightRecorder::~FlightRecorder() {
  if (is_outlasting_) Budget::current().outlast_target(false);
}

void FlightRecorder::add(std::string json_line) {
  constexpr size_t kMostBytes = 256 << 10;
  bytes_ += json_line.size();
  lines_.push_back(std::move(json_line));
  for (; bytes_ > kMostBytes && lines_.size() > 2; lines_.pop_front()) bytes_ -= lines_[0].size();
}

std::string FlightRecorder::lines() const {
  std::string text;
  text.reserve(bytes_);
  for (const std::string& line : lines_) text += line;
  return text;
}

// Our own memory would give the process more time. We stay only if that is under a second.
bool FlightRecorder::notice_end(const Reading& reading, Duration interval) {
  const Duration horizon = std::chrono::seconds(2) + 2 * interval;
  bool is_near = false;
  bool may_outlast = false;
  for (const Vitals& process : reading.processes) {
    for (const LimitOutlook& limit : process.limits) {
      if (limit.ours == 0 || limit.time_left().value_or(horizon) >= horizon) continue;
      is_near = true;
      may_outlast = static_cast<double>(limit.ours) < limit.per_second;
    }
  }
  if (std::exchange(is_outlasting_, may_outlast) != may_outlast) {
    Budget::current().outlast_target(may_outlast);
  }
  return !std::exchange(is_near_end_, is_near) && is_near;
}

void FlightRecorder::within_budget(const std::function<void()>& work) const {
  if (is_outlasting_) Budget::current().outlast_target(false);
  work();
  if (is_outlasting_) Budget::current().outlast_target(true);
}

}  // namespace biopsy
