#include <doctest/doctest.h>
#include <fmt/core.h>

#include "crystal/tracing/replay/roster.h"
#include "support/environment.h"
#include "traces.h"

namespace biopsy::test {

TEST_CASE("the event loop and the collector are not a fiber's time") {
  const Usage usage = usage_of(R"(
sched.resume 100 thread=0x1:? fiber=0xa0:main fiber=0xb0:b
gc.collect:mark 121 thread=0x1:? fiber=0xb0:b duration=20
gc.collect 120 thread=0x1:? fiber=0xb0:b duration=30
gc.collect 118 thread=0x1:? fiber=0xb0:b duration=32
sched.sleep 200 thread=0x1:? fiber=0xb0:b for=300
sched.reschedule 200 thread=0x1:? fiber=0xb0:b
gc.collect 300 thread=0x1:? fiber=0xb0:b duration=10
sched.enqueue 500 thread=0x1:? fiber=0xb0:b fiber=0xb0:b duration=1
sched.event_loop 200 thread=0x1:? fiber=0xb0:b duration=305
sched.enqueue 550 thread=0x1:? fiber=0xb0:b fiber=0xa0:main duration=1
sched.reschedule 600 thread=0x1:? fiber=0xb0:b
sched.resume 600 thread=0x1:? fiber=0xb0:b fiber=0xa0:main
sched.reschedule 610 thread=0x1:? fiber=0xa0:main
biopsy.end 1000
)");
  CHECK(describe(usage) ==
        "13 events in 900\n"
        "main: active 10, switches 2, longest 10, runnable 50\n"
        "b: active 165, switches 2, longest 95, runnable 5\n"
        "thread 1: fibers 175, idle 685, collector 40\n");
  CHECK(usage.knows_collector);
}

TEST_CASE("execution contexts: loops are idle, and a collection stops every thread") {
  const Usage usage = usage_of(R"(
sched.thread.resume 0 thread=0x1:P-0 fiber=0x10:main fiber=0x20:P-0:loop
sched.thread.resume 0 thread=0x2:alone fiber=0x30:main fiber=0x40:alone
sched.resume 100 thread=0x1:P-0 fiber=0x20:P-0:loop fiber=0xa0:event:loop
gc.collect:mark 150 thread=0x2:alone fiber=0x40:alone duration=20
gc.collect 150 thread=0x2:alone fiber=0x40:alone duration=25
sched.reschedule 200 thread=0x2:alone fiber=0x40:alone
sched.yield 300 thread=0x1:P-0 fiber=0xa0:event:loop
sched.reschedule 300 thread=0x1:P-0 fiber=0xa0:event:loop
sched.enqueue 300 thread=0x1:P-0 fiber=0xa0:event:loop size=0 fiber=0xa0:event:loop
sched.enqueue 380 thread=0x1:P-0 fiber=0xa0:event:loop fiber=0x40:alone context=alone
sched.resume 400 thread=0x2:alone fiber=0x40:alone
sched.reschedule 450 thread=0x1:P-0 fiber=0xa0:event:loop
sched.resume 450 thread=0x1:P-0 fiber=0xa0:event:loop fiber=0x20:P-0:loop
sched.park 500 thread=0x1:P-0 fiber=0x20:P-0:loop
)");
  CHECK(describe(usage) ==
        "14 events in 500\n"
        "alone: active 275, switches 2, longest 175, runnable 20\n"
        "event:loop: active 330, switches 2, longest 180, runnable 0\n"
        "thread 1: fibers 330, idle 150, collector 20\n"
        "thread 2: fibers 275, idle 200, collector 25\n");
}

TEST_CASE(
    "a sleeper is runnable from when it is due, and an enqueue that is written late is over") {
  const Usage usage = usage_of(R"(
sched.sleep 0 thread=0x1:? fiber=0xa0:sleeper for=100
sched.resume 0 thread=0x1:? fiber=0xa0:sleeper fiber=0xb0:hog
sched.resume 900 thread=0x1:? fiber=0xb0:hog fiber=0xa0:sleeper
sched.resume 910 thread=0x1:? fiber=0xa0:sleeper fiber=0xb0:hog
sched.enqueue 905 thread=0x2:? fiber=0xc0:other fiber=0xb0:hog duration=10
biopsy.end 2000
)");
  CHECK(fiber_named(usage, "sleeper").runnable.value().count() == 800);
  CHECK(fiber_named(usage, "hog").runnable.value().count() == 0);
}

TEST_CASE("biopsy's lines give the start, the gaps and the spawn sites") {
  const Usage usage = usage_of(R"(
biopsy.trace 1000 version=1
biopsy.fiber 1000 fiber=0xb0 spawned_at=12:/my app/a:b.cr
sched.yield 5000 thread=0x1:? fiber=0xa0:hog
sched.resume 5000 thread=0x1:? fiber=0xa0:hog fiber=0xb0:?
sched.reschedule 5100 thread=0x1:? fiber=0xb0:?
biopsy.dropped 8000 lines=7
sched.yield 8000 thread=0x1:? fiber=0xa0:hog
gc.collect 8000 thread=0x1:? fiber=0xa0:hog duration=0
biopsy.end 8010
)");
  CHECK(describe(usage) ==
        "5 events in 7010\n"
        "hog: active 4010, switches 2, longest 4000, runnable 10\n"
        "?: active 100, switches 1, longest 100, runnable 0\n"
        "thread 1: fibers 4110, idle 0, collector 0\n");
  CHECK(usage.fibers[1].spawned_at.value().file == "/my app/a:b.cr");
  CHECK(usage.fibers[1].spawned_at.value().line == 12);
  CHECK_FALSE(usage.knows_collector);
  CHECK_CONTAINS(usage.notes.at(0), "7 dropped lines");
}

TEST_CASE("a spawn or another name shows a new fiber at an address, and a renaming does not") {
  const Usage usage = usage_of(R"(
sched.resume 0 thread=0x1:? fiber=0xa0:main fiber=0xb0:job
sched.resume 1 thread=0x1:? fiber=0xb0:job fiber=0xa0:main
sched.spawn 1 thread=0x1:? fiber=0xa0:main fiber=0xb0:job
sched.resume 1 thread=0x1:? fiber=0xa0:main fiber=0xb0:job
sched.resume 11 thread=0x1:? fiber=0xb0:job fiber=0xa0:main
sched.resume 11 thread=0x1:? fiber=0xa0:main fiber=0xb0:other
sched.resume 111 thread=0x1:? fiber=0xb0:renamed fiber=0xa0:main
sched.resume 111 thread=0x1:? fiber=0xa0:main fiber=0xb0:renamed
biopsy.end 211
)");
  REQUIRE(usage.fibers.size() == 4);
  CHECK(usage.fibers[1].active.count() == 1);
  CHECK(usage.fibers[2].active.count() == 10);
  CHECK(fiber_named(usage, "renamed").active.count() == 200);
}

TEST_CASE("endless fibers at few addresses take a bounded number of rows, and lose no time") {
  constexpr size_t kFibers = crystal::FiberRoster::kMostRows + 5000;
  std::string trace;
  for (size_t job = 0; job < kFibers; ++job) {
    trace += fmt::format("sched.resume {0} thread=0x1:? fiber=0xa0:main fiber=0xb0:job {0}\n", job);
  }
  const Usage usage = usage_of(trace + fmt::format("biopsy.end {}\n", kFibers));
  CHECK(usage.fibers.size() == crystal::FiberRoster::kMostRows + 1);
  CHECK(fiber_named(usage, "(several fibers)").active.count() == 5001);
  CHECK_CONTAINS(usage.notes.at(0), "share a row");
}

TEST_CASE("a collection counts when a lone fiber has its thread back from the event loop") {
  const Usage usage = usage_of(
      "sched.yield 100 thread=0x1:? fiber=0xa0:a\n"
      "sched.enqueue 104 thread=0x1:? fiber=0xa0:a fiber=0xa0:a duration=1\n"
      "sched.event_loop 102 thread=0x1:? fiber=0xa0:a duration=8\n"
      "biopsy.collect 200 duration=300\n"
      "sched.yield 1110 thread=0x1:? fiber=0xa0:a\n");
  CHECK(usage.threads.at(0).collecting.count() == 300);
  CHECK(fiber_named(usage, "a").active.count() == 2 + 700);
}

TEST_CASE("collections between looks count against the fiber that was seen collecting") {
  const Usage usage = usage_of(
      "sched.resume 0 thread=0x1:? fiber=0xb0:b fiber=0xa0:a\n"
      "biopsy.collect 100 duration=300 unplaced=700\n"
      "sched.resume 500 thread=0x1:? fiber=0xa0:a fiber=0xb0:b\n"
      "sched.resume 2500 thread=0x1:? fiber=0xb0:b fiber=0xa0:a\n"
      "sched.yield 3500 thread=0x1:? fiber=0xa0:a\n");
  CHECK(usage.threads.at(0).collecting.count() == 1000);
  CHECK(usage.threads.at(0).in_fibers.count() == 2500);
  CHECK(fiber_named(usage, "a").active.count() == 500);
  CHECK(fiber_named(usage, "a").longest_run.count() == 500);
  CHECK(fiber_named(usage, "b").active.count() == 2000);
}

TEST_CASE("a brief fiber that was seen collecting stands for the brief ones of its name") {
  const std::string before = "sched.resume 0 thread=0x1:? fiber=0xd0:d fiber=0xa0:job\n";
  const std::string after =
      "sched.resume 400 thread=0x1:? fiber=0xa0:job fiber=0xb0:job\n"
      "sched.resume 1400 thread=0x1:? fiber=0xb0:job fiber=0xc0:job\n"
      "sched.resume 9001400 thread=0x1:? fiber=0xc0:job fiber=0xd0:d\n"
      "sched.yield 9002400 thread=0x1:? fiber=0xd0:d\n";
  for (const auto& [unplaced, collecting] : {std::pair(700, 1000), std::pair(50'000, 1400)}) {
    const Usage usage = usage_of(
        fmt::format("{}biopsy.collect 50 duration=300 unplaced={}\n{}", before, unplaced, after));
    CHECK(usage.threads.at(0).collecting.count() == collecting);
    CHECK(usage.threads.at(0).in_fibers.count() == 9'002'400 - collecting);
    CHECK(fiber_named(usage, "d").active.count() == 1000);
    CHECK(std::ranges::max(usage.fibers, {}, &FiberUsage::active).active.count() == 9'000'000);
  }
}

TEST_CASE("a trace of the collector alone says what it cannot tell") {
  const Usage usage = usage_of("gc.malloc 1 thread=0x1:? fiber=0xa0:my job size=8 duration=3\n");
  CHECK_FALSE(fiber_named(usage, "my job").runnable);
  CHECK_CONTAINS(usage.notes.at(0), "no scheduler events");
}

}  // namespace biopsy::test
