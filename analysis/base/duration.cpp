#include "base/duration.h"

#include <fmt/core.h>

#include <charconv>

namespace biopsy {

std::optional<Duration> parse_duration(std::string_view text) {
  struct Unit {
    std::string_view suffix;
    double nanoseconds;
  };
  constexpr Unit kUnits[] = {{"", 1e9},  {"us", 1e3}, {"ms", 1e6},
                             {"s", 1e9}, {"m", 6e10}, {"h", 3.6e12}};
  constexpr double kLongest = 1e18;  // leaves room to add it to the clock

  double value = 0;
  const auto result =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (result.ec != std::errc()) return std::nullopt;
  for (const Unit& unit : kUnits) {
    if (text.substr(result.ptr - text.data()) != unit.suffix) continue;
    value *= unit.nanoseconds;
    if (value >= 0 && value <= kLongest) return Duration(static_cast<int64_t>(value));
  }
  return std::nullopt;
}

std::string format_duration(Duration duration) {
  const double ms = in_milliseconds(duration);
  if (ms > 0 && ms < 0.01) return fmt::format("{:.1f} µs", ms * 1000);
  if (ms < 1) return fmt::format("{:.2f} ms", ms);
  if (ms < 10) return fmt::format("{:.1f} ms", ms);
  if (ms < 1000) return fmt::format("{:.0f} ms", ms);
  if (ms < 60'000) return fmt::format("{:.1f} s", ms / 1000);
  const auto seconds = static_cast<int64_t>(ms / 1000);
  if (seconds < 3600) return fmt::format("{}m {}s", seconds / 60, seconds % 60);
  return fmt::format("{}h {}m", seconds / 3600, seconds / 60 % 60);
}

timespec as_timespec(Duration duration) {
  const int64_t nanoseconds = duration.count() < 0 ? 0 : duration.count();
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

}  // namespace biopsy
