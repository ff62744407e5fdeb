#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

#include "base/error.h"
#include "crystal/tracing/replay/trace_reader.h"
#include "support/environment.h"
#include "support/process.h"
#include "traces.h"

namespace biopsy::test {
namespace {

constexpr uint64_t kHeap = 0x7f3a12340000;

// Fibers take turns, and each works for 1,000 ns times its number, from 1. As in the runtime, a
// record is cut at 512 bytes.
std::vector<std::string> records_of(const Words& names, int rounds) {
  std::vector<std::string> records;
  uint64_t now = 1'234'567'890'123'456;
  const auto fiber = [&](size_t index) {
    return fmt::format(" fiber={:#x}:{}", kHeap + 256 * index, names[index]);
  };
  const auto write = [&](const char* operation, const std::string& fields) {
    records.push_back(
        fmt::format("{} {} thread=0x7f00aa:my thread{}\n", operation, now, fields).substr(0, 512));
  };
  for (size_t turn = 0; turn < rounds * names.size(); ++turn) {
    const size_t current = turn % names.size();
    const size_t next = (turn + 1) % names.size();
    write("gc.malloc", fiber(current) + " size=16 duration=20");
    now += 1000 * (current + 1);
    write("sched.enqueue", fiber(current) + fiber(next) + " duration=5");
    write("sched.reschedule", fiber(current));
    write("sched.resume", fiber(current) + fiber(next));
  }
  return records;
}

std::string joined(const std::vector<std::string>& records) {
  std::string text;
  for (const std::string& record : records) text += record;
  return text;
}

std::string refusal_of(const std::string& trace) {
  try {
    usage_of(trace);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("names may hold anything") {
  const Words names{"GET /a b",     "a:b::c",     "数据 обмен",     "x fiber=y",
                    "n duration=7", "gc.collect", "a fiber=0x10:b", "k=v context=z"};
  const Usage usage = usage_of(joined(records_of(names, 3)));
  CHECK(usage.fibers.size() == names.size());
  CHECK(usage.threads.at(0).name == "my thread");
  for (size_t index = 0; index < names.size(); ++index) {
    CHECK(fiber_named(usage, names[index]).active.count() == 3000 * (index + 1));
  }
}

TEST_CASE("records that were cut run into the next, for more than a block") {
  const std::vector<std::string> records =
      records_of({std::string(600, 'a'), std::string(700, 'b')}, 300);
  for (const size_t chunk : {size_t{1000}, std::string::npos}) {
    const Usage usage = usage_of(joined(records), chunk);
    CHECK(usage.observations == records.size());
    REQUIRE(usage.fibers.size() == 2);
    CHECK(usage.fibers[0].active.count() == 300'000);
    CHECK(usage.fibers[1].active.count() == 600'000);
  }
}

TEST_CASE("the figures do not depend on how the trace arrives") {
  const std::vector<std::string> records = records_of({"a", "b b", "?"}, 2000);
  const std::string plain = joined(records);
  const Usage usage = usage_of(plain);
  REQUIRE(fiber_named(usage, "b b").active.count() == 4'000'000);
  const std::string expected = describe(usage);

  for (const size_t chunk : {7, 4096, 300'000}) CHECK(describe(usage_of(plain, chunk)) == expected);
  CHECK(describe(usage_of(plain.substr(0, plain.size() - 1))) == expected);

  const Scratch scratch;
  const std::string path = scratch.write("trace", plain);
  CHECK(describe(usage_of_file(path)) == expected);
  REQUIRE(run({"gzip", "-1", path}).exit_code == 0);
  CHECK(describe(usage_of_file(path + ".gz")) == expected);

  std::string windows = "\xef\xbb\xbf";
  for (const std::string& record : records) windows += record.substr(0, record.size() - 1) + "\r\n";
  CHECK(describe(usage_of(windows)) == expected);

  std::erase(windows, '\n');
  CHECK(describe(usage_of(windows)) == expected);

  const Words output{"GET / 200\n",   "working...",         "50% ", "sched.resume is slow\n",
                     "app.rb 12 x\n", std::string(3, '\0'), "a.b",  std::string(700, '.')};
  std::mt19937 random(1);
  std::string mixed(600'000, 'x');
  for (const std::string& record : records) {
    if (random() % 4 == 0) mixed += output[random() % output.size()];
    mixed += record;
  }
  CHECK(describe(usage_of(mixed, 999)) == expected);
  const Usage from_mixed = usage_of_file(scratch.write("mixed", mixed));
  CHECK(describe(from_mixed) == expected);
  CHECK(from_mixed.skipped_lines > 0);
  CHECK(from_mixed.unknown_events == 0);
}

TEST_CASE("a trace may start and end at any byte") {
  const std::string plain = joined(records_of({"first", "second"}, 3));
  for (size_t cut = 0; cut < 400; ++cut) {
    const Usage usage = usage_of(plain.substr(cut, plain.size() - 2 * cut));
    REQUIRE(usage.fibers.size() == 2);
    REQUIRE(fiber_named(usage, "second").longest_run.count() == 2000);
    REQUIRE(usage.threads.at(0).in_fibers == usage.duration);
  }
}

TEST_CASE("unknown events and other text are counted") {
  const Usage usage = usage_of(
      "sched.yield 1 thread=0x1:? fiber=0xa0:a\n"
      "sched.teleport 2 thread=0x1:? fiber=0xb0:b\n"
      "net.accept 3 thread=0x1:? fiber=0xb0:b\n"
      "biopsy.novelty 4\n"
      "sched.yield 99999999999999999999999 thread=0x1:? fiber=0xb0:b\n"
      "hello\n");
  CHECK(usage.fibers.size() == 1);
  CHECK(usage.unknown_events == 3);
  CHECK(usage.skipped_lines == 2);
}

TEST_CASE("what cannot be read is refused, with the reason") {
  CHECK_CONTAINS(refusal_of(""), "no events of a Crystal trace");
  CHECK_CONTAINS(refusal_of("hello\n"), "no events of a Crystal trace");
  CHECK_CONTAINS(refusal_of("a.b 1 thread=0x1:?\n"), "only 1 unknown event");
  CHECK_CONTAINS(refusal_of("biopsy.trace 1 version=1\nbiopsy.end 2\n"), "although tracing was on");
  CHECK_CONTAINS(refusal_of("biopsy.trace 1 version=2\n"), "version 2");
}

TEST_CASE("a failure on either thread ends the reading") {
  const Scratch scratch;
  const std::string path = scratch.write("trace", joined(records_of({"a", "b"}, 3000)));
  for (int fail_at = 1; fail_at < 6000; fail_at += 500) {
    int slices = 0;
    UsageMeter meter([&](const Slice&) {
      if (++slices == fail_at) throw Error("the disk is full");
    });
    Monitor monitor;
    CHECK_THROWS_WITH(crystal::read_trace(path, meter, monitor), "the disk is full");
  }
}

}  // namespace biopsy::test
