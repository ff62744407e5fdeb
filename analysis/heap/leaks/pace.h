#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "heap/leaks/digest.h"

namespace biopsy {

using Series = std::vector<int64_t>;  // a value for each snapshot

inline int64_t gain(const Series& series) {
  return series.back() - series.front();
}

// Never falls, rises in most intervals, not nearly all in one, and still rises at the end.
bool keeps_pace(const Series& series, const std::vector<double>& intervals);

// What is known of the time between snapshots.
enum class Spacing : uint8_t {
  kTimed,    // `taken_at` is right
  kGuessed,  // it may be, as a file's time is, or they may be about evenly spaced
  kAny,      // whatever spacing would make a gain of entries steady
};

// Tells steady growth from a burst, from noise and from a cache that is warming up.
class Pace {
 public:
  Pace(std::span<const HeapDigest> digests, Spacing spacing);

  bool is_steady(const Series& series) const;

  // Entries do not wander as bytes do, so where time is unknown less is asked of them.
  bool is_steady_in_entries(const Series& entries) const;

 private:
  Spacing spacing_;
  std::vector<std::vector<double>> schedules_;  // each the lengths that the intervals may have had
};

}  // namespace biopsy
