#include "fibers/cpu_time/meter.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>

namespace biopsy::test {
namespace {

constexpr int kThreads = 3;
constexpr int kFibers = 5;
constexpr int kUnknown = -1;
constexpr int kIdle = -2;
constexpr int kCollector = -3;

// Looks at every nanosecond, where the meter subtracts times.
struct Ticker {
  std::array<int, kThreads> doing{kUnknown, kUnknown, kUnknown};
  std::array<int, kThreads> holder{kUnknown, kUnknown, kUnknown};
  std::array<int, kThreads> run{}, in_fibers{}, idle{}, collecting{};
  std::array<int, kFibers> active{}, switches{}, longest{}, waited{};
  std::array<bool, kFibers> is_waiting{};

  void set(int thread, int what) {
    doing[thread] = what;
    if (what >= 0) is_waiting[what] = false;
    if (what == kCollector || what == holder[thread]) return;
    holder[thread] = what;
    run[thread] = 0;
    if (what >= 0) ++switches[what];
  }

  void tick() {
    for (int fiber = 0; fiber < kFibers; ++fiber) waited[fiber] += is_waiting[fiber] ? 1 : 0;
    for (int thread = 0; thread < kThreads; ++thread) {
      const int what = doing[thread];
      if (what == kIdle) ++idle[thread];
      if (what == kCollector) ++collecting[thread];
      if (what < 0) continue;
      ++in_fibers[thread];
      ++active[what];
      longest[what] = std::max(longest[what], ++run[thread]);
    }
  }
};

}  // namespace

TEST_CASE("the meter agrees with a model that counts every nanosecond") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::array<Duration, kFibers> sliced{};
    UsageMeter meter([&](const Slice& slice) {
      if (slice.kind == Slice::Kind::kFiber) sliced[slice.fiber] += slice.length;
    });
    for (int thread = 0; thread < kThreads; ++thread) meter.thread(thread);
    for (int fiber = 0; fiber < kFibers; ++fiber) meter.fiber(Address(fiber + 1));

    Ticker model;
    Duration now{1000};
    for (int step = 0; step < 300; ++step) {
      const int thread = static_cast<int>(random() % kThreads);
      const int what = static_cast<int>(random() % (kFibers + 3)) - 3;
      if (what >= 0 && random() % 3 == 0) {
        meter.make_runnable(what, now);
        model.is_waiting[what] = true;
      } else {
        if (what == kUnknown) meter.lose(thread, now);
        if (what == kIdle) meter.idle(thread, now);
        if (what == kCollector) meter.collect(thread, now);
        if (what >= 0) meter.run(thread, what, now);
        model.set(thread, what);
      }
      for (auto ticks = random() % 6; ticks > 0; --ticks, ++now) model.tick();
    }

    const Usage usage = std::move(meter).finish(now);
    for (int fiber = 0; fiber < kFibers; ++fiber) {
      REQUIRE(usage.fibers[fiber].active.count() == model.active[fiber]);
      REQUIRE(sliced[fiber].count() == model.active[fiber]);
      REQUIRE(usage.fibers[fiber].switches == model.switches[fiber]);
      REQUIRE(usage.fibers[fiber].longest_run.count() == model.longest[fiber]);
      REQUIRE(usage.fibers[fiber].runnable.value_or(Duration()).count() == model.waited[fiber]);
    }
    for (int thread = 0; thread < kThreads; ++thread) {
      REQUIRE(usage.threads[thread].in_fibers.count() == model.in_fibers[thread]);
      REQUIRE(usage.threads[thread].idle.count() == model.idle[thread]);
      REQUIRE(usage.threads[thread].collecting.count() == model.collecting[thread]);
    }
  }
}

TEST_CASE("a clock that runs backwards adds no time") {
  UsageMeter meter;
  const UsageMeter::Index thread = meter.thread(1);
  meter.run(thread, meter.fiber(Address(1)), Duration(100));
  meter.run(thread, meter.fiber(Address(2)), Duration(40));
  const Usage usage = std::move(meter).finish(Duration(130));
  CHECK(usage.fibers[0].active.count() == 0);
  CHECK(usage.fibers[1].active.count() == 30);
}

}  // namespace biopsy::test
