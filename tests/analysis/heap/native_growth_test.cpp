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

// One part gains 3 MiB from each snapshot to the next. The other is seen on its way to a peak.
std::string part_blamed(uint64_t ResidentSize::*leaking, uint64_t ResidentSize::*swinging) {
  std::vector<SizeReading> readings;
  std::vector<MemoryAccount> accounts;
  for (const uint64_t swing : {0, 8, 9, 10}) {
    const uint64_t leaked = accounts.size() * 3 << 20;
    readings.push_back({std::chrono::seconds(accounts.size()), (100 << 20) + leaked});
    MemoryAccount& account = accounts.emplace_back();
    account.resident.*leaking = leaked;
    account.resident.*swinging = swing << 20;
    account.in_use_of_malloc = account.resident.malloc;
    account.unreclaimable_bytes = readings.back().bytes + (swing << 20);
  }
  std::vector<LeakSuspect> suspects;
  add_native_growth(suspects, readings, accounts, [](const LeakSuspect&) { return false; });
  return suspects.at(0).type;
}

TEST_CASE("a leak is not blamed on a part that the last snapshot met at a peak") {
  CHECK(part_blamed(&ResidentSize::malloc, &ResidentSize::anonymous) == "malloc");
  CHECK(part_blamed(&ResidentSize::malloc, &ResidentSize::mapped_files) == "malloc");
  CHECK(part_blamed(&ResidentSize::anonymous, &ResidentSize::malloc) == "anonymous");
}

TEST_CASE("old garbage that outlasts many collections is no native leak, and hides none") {
  for (const uint64_t leak_each_step : {0, 1 << 20}) {
    std::vector<SizeReading> readings;
    std::vector<MemoryAccount> accounts;
    for (uint64_t step = 0; step < 4; ++step) {
      const uint64_t garbage = step << 20, in_use = garbage + step * leak_each_step;
      readings.push_back({std::chrono::seconds(10 * step), (10 << 20) + in_use});
      accounts.push_back({.unreclaimable_bytes = readings.back().bytes,
                          .garbage_bytes = garbage,
                          .in_use_of_malloc = in_use,
                          .objects_use_malloc = true});
      accounts.back().collections = 2 * step;
    }
    std::vector<LeakSuspect> suspects;
    const bool is_garbage =
        add_native_growth(suspects, readings, accounts, [](const LeakSuspect&) { return false; });
    CHECK(is_garbage == (leak_each_step == 0));
    CHECK(suspects.size() == (leak_each_step == 0 ? 0 : 1));
  }
}

}  // namespace
}  // namespace biopsy::test
