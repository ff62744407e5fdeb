#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace biopsy {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

// "10" (seconds), "500ms", "1.5s", "2m", "1h".
std::optional<Duration> parse_duration(std::string_view text);

// "0.42 ms", "250 ms", "1.5 s", "2m 10s"
std::string format_duration(Duration duration);

inline double in_milliseconds(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

// A negative duration becomes zero.
timespec as_timespec(Duration duration);

}  // namespace biopsy
