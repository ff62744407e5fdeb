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

// In KiB, as hunts read them from healthy Rubies whose caches churn.
struct Recorded {
  uint64_t unreclaimable, live, garbage, pages, in_use, free, collections;
  double garbage_share;
};

std::vector<LeakSuspect> suspects_in(const std::vector<Recorded>& run, uint64_t leak_each_step) {
  std::vector<SizeReading> readings;
  std::vector<MemoryAccount> accounts;
  for (const Recorded& each : run) {
    const uint64_t leaked = accounts.size() * leak_each_step;
    readings.push_back(
        {std::chrono::seconds(10 * accounts.size()), (each.unreclaimable + leaked) << 10});
    accounts.push_back({.unreclaimable_bytes = readings.back().bytes,
                        .live_bytes = each.live << 10,
                        .garbage_bytes = each.garbage << 10,
                        .garbage_share = each.garbage_share,
                        .collections = each.collections,
                        .heap_bytes = each.pages << 10,
                        .in_use_of_malloc = (each.in_use + leaked) << 10,
                        .objects_use_malloc = true});
    accounts.back().resident.free_in_malloc = each.free << 10;
  }
  std::vector<LeakSuspect> suspects;
  add_native_growth(suspects, readings, accounts, [](const LeakSuspect&) { return false; });
  return suspects;
}

TEST_CASE("a heap that takes pages for old garbage has no native leak, and hides no larger one") {
  const std::vector<Recorded> runs[] = {{{10292, 4160, 294, 2064, 4910, 1, 12, 0.139},
                                         {11252, 4161, 179, 2320, 5526, 77, 15, 0.057},
                                         {11940, 4167, 1740, 2736, 5867, 4, 16, 0.351},
                                         {13096, 4146, 2023, 3360, 6347, 24, 17, 0.367}},
                                        {{33808, 18283, 4204, 16080, 13896, 67, 18, 0.158},
                                         {38724, 18768, 9619, 16224, 18115, 540, 21, 0.298},
                                         {51588, 19384, 19837, 22912, 24591, 20, 22, 0.462},
                                         {55240, 19954, 11395, 22912, 26349, 1962, 24, 0.364}},
                                        // The last snapshot is of a sweep that has just begun.
                                        {{41496, 23722, 10847, 7648, 30463, 4, 16, 0.235},
                                         {54328, 24164, 17597, 8320, 37278, 5225, 18, 0.294},
                                         {73532, 24172, 41072, 9712, 60140, 15, 20, 0.394},
                                         {96388, 23719, 1292, 11792, 80992, 19, 22, 0.016}},
                                        // So is the first.
                                        {{104172, 34769, 4900, 4304, 96455, 12, 19, 0.029},
                                         {120876, 35793, 61686, 4688, 95987, 16776, 19, 0.392},
                                         {127952, 34110, 86564, 4768, 119536, 71, 21, 0.363},
                                         {173436, 35205, 4060, 5312, 164647, 12, 23, 0.024}}};
  for (const std::vector<Recorded>& run : runs) {
    INFO(run.front().unreclaimable);
    CHECK(suspects_in(run, 0).empty());
    const uint64_t growth = run.back().unreclaimable - run.front().unreclaimable;
    const std::vector<LeakSuspect> suspects = suspects_in(run, growth);
    REQUIRE(suspects.size() == 1);
    CHECK(suspects[0].cause == LeakSuspect::Cause::kNeverFreed);
  }
}

TEST_CASE("garbage that comes and goes hides no native leak that is much smaller") {
  // The first snapshot is of a sweep, so malloc still holds 40 MiB for dead objects.
  const std::vector<Recorded> run{{90'000, 20'000, 0, 9000, 70'000, 0, 10, 0},
                                  {90'000, 20'000, 40'000, 9000, 70'000, 0, 12, 0.4},
                                  {90'000, 20'000, 40'000, 9000, 70'000, 0, 14, 0.4},
                                  {90'000, 20'000, 40'000, 9000, 70'000, 0, 16, 0.4}};
  CHECK(suspects_in(run, 2000).size() == 1);
}

}  // namespace
}  // namespace biopsy::test
