#include "attach/allocation_hooks/pacer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "attach/allocation_hooks/shared.h"

namespace biopsy::agent {
namespace {

constexpr double kSamplesPerSecond = 1000;
constexpr double kMemorySeconds = 0.1;

// With this many live samples the rate is halved.
constexpr double kManyWatched = 50'000;

}  // namespace

uint64_t Pacer::interval(Clock::time_point now, size_t watched) {
  const double seconds = std::chrono::duration<double>(now - std::exchange(updated_, now)).count();
  const double bytes_per_second = recent_bytes_ / std::max(kMemorySeconds, seconds);
  recent_bytes_ =
      bytes_per_second * kMemorySeconds * std::exp(-std::min(seconds / kMemorySeconds, 1.0));
  const double crowding = static_cast<double>(watched) / kManyWatched;
  const double bytes = bytes_per_second / kSamplesPerSecond * (1 + crowding * crowding);
  return static_cast<uint64_t>(std::clamp(bytes, 1.0, static_cast<double>(kLongestInterval)));
}

}  // namespace biopsy::agent
