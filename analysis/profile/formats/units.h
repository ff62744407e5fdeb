#pragma once

#include <optional>
#include <string_view>

#include "profile/recording.h"

namespace biopsy {

// The version of what we add to the formats of others. A later one may only add more.
inline constexpr int kProfileFileVersion = 1;

// What a file's numbers count, in our terms: every time is kTime.
struct ScaledMeasure {
  Measure measure;
  double scale = 1;
};

ScaledMeasure measure_from_file(std::string_view name, std::string_view unit);

inline bool counts_samples(const Measure& measure) {
  return measure.name == kSampleCount.name;
}

inline bool counts_calls(const Profile& profile) {
  return profile.measures().size() > 1 && profile.measures()[1].name == kCallsMeasure;
}

// Nothing unless it is above zero, and fits.
std::optional<Duration> duration_from_file(double nanoseconds);

// "cpu" or "wall"; empty for anything else.
std::string mode_from_file(std::string_view name);

}  // namespace biopsy
