#pragma once

#include <map>
#include <optional>
#include <string>

#include "findings/vitals.h"

namespace biopsy {

// A condition such as "rss>2G", "cpu>90% for 30s" or "stuck". It fires for a process once, and
// again only after it has ceased to hold there and that process's cool-down has passed.
class Trigger {
 public:
  // Throws a UsageError.
  Trigger(std::string condition, Duration cooldown);

  const std::string& condition() const { return condition_; }
  Gauge gauge() const { return gauge_; }

  // Makes "oom<2m" count to the moment at which a copy no longer fits.
  void leave_room_for_copy() { leaves_room_ = gauge_ == Gauge::kTimeToOom; }

  // Gives one process for which it fires now. Call it with every reading until it gives none.
  std::optional<int> check(const Reading& reading, Clock::time_point now);

 private:
  struct State {
    std::optional<Clock::time_point> holds_since;
    bool has_fired = false;  // since the condition began to hold
    std::optional<Clock::time_point> last_fired;
  };

  std::string condition_;
  Duration cooldown_;
  Gauge gauge_ = Gauge::kStuck;
  bool is_upper_limit_ = true;
  bool leaves_room_ = false;
  double limit_ = 0;
  Duration lasting_{};
  std::map<int, State> states_;
};

// Of "age>30s"; nothing for any other text.
std::optional<Duration> parse_longest_age(std::string_view condition);

}  // namespace biopsy
