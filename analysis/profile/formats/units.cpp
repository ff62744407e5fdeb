#include "profile/formats/units.h"

#include <array>

#include "base/text.h"

namespace biopsy {

ScaledMeasure measure_from_file(std::string_view name, std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kTimes{
      {{"nanoseconds", 1}, {"microseconds", 1e3}, {"milliseconds", 1e6}, {"seconds", 1e9}}};
  for (const auto& [spelling, scale] : kTimes) {
    if (unit == spelling) return {kTime, scale};
  }
  if (name == "sample" || name.empty()) name = unit == "bytes" ? "space" : "samples";
  constexpr size_t kLongest = 60;
  return {{printable(prefix_of(name, kLongest)), unit == "bytes" ? "bytes" : "count"}};
}

std::optional<Duration> duration_from_file(double nanoseconds) {
  if (rounded(nanoseconds) == 0 || nanoseconds > 1e18) return std::nullopt;
  return Duration(rounded(nanoseconds));
}

std::string mode_from_file(std::string_view name) {
  return name == "cpu" || name == "wall" ? std::string(name) : "";
}

}  // namespace biopsy
