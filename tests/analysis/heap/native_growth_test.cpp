#include "heap/leaks/native_growth.h"

#include <doctest/doctest.h>

namespace biopsy::test {
namespace {

constexpr int64_t kKiB = 1 << 10;
constexpr int kReadings = 600;

// A process of 100 MiB that takes 12 MiB more and gives them back, every 25 readings.
std::vector<LeakSuspect> suspects_under_peaks(int64_t leak_each_reading, int phase) {
  std::vector<SizeReading> readings;
  std::vector<MemoryAccount> accounts;
  for (int at = 0; at < kReadings; ++at) {
    const uint64_t bytes = (102'400 + (at + phase) % 25 * 512) * kKiB + at * leak_each_reading;
    readings.push_back({std::chrono::milliseconds(5 * at), bytes});
    if (at == 0 || at % 200 == 189) accounts.push_back({.unreclaimable_bytes = bytes});
  }
  std::vector<LeakSuspect> suspects;
  add_native_growth(suspects, readings, accounts, [](const LeakSuspect&) { return false; });
  return suspects;
}

TEST_CASE("peaks neither hide a native leak nor make one, wherever the snapshots meet them") {
  for (int phase = 0; phase < 25; ++phase) {
    INFO(phase);
    CHECK(suspects_under_peaks(0, phase).empty());
    const std::vector<LeakSuspect> suspects = suspects_under_peaks(10 * kKiB, phase);
    REQUIRE(suspects.size() == 1);
    CHECK(suspects[0].native_bytes == doctest::Approx(10 * kKiB * kReadings).epsilon(0.1));
  }
}

}  // namespace
}  // namespace biopsy::test
