#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "traces.h"

namespace biopsy::test {
namespace {

// shares.cr, traced from its start.
class TracedProgram {
 public:
  TracedProgram(const CrystalBuild& build, const std::string& sections, const std::string& mode)
      : process_({"env", "CRYSTAL_TRACE=" + sections, "CRYSTAL_TRACE_FILE=" + path(),
                  build.of("shares").program(), mode}) {
    process_.wait_for("ready");
  }

  std::string path() const { return scratch_.path("trace"); }

  int rounds() {
    process_.send("count\n");
    return std::stoi(process_.read_line());
  }

  Usage usage_once(const std::string& what, const std::function<bool(const Usage&)>& holds) const {
    Usage usage;
    wait_until(what, [&] { return holds(usage = usage_of_file(path())); });
    return usage;
  }

 private:
  Scratch scratch_;
  Process process_;
};

double percent_of(const Usage& usage, const std::string& name) {
  Duration total{};
  for (const FiberUsage& fiber : usage.fibers) total += fiber.active;
  return 100 * in_milliseconds(fiber_named(usage, name).active) / in_milliseconds(total);
}

void for_builds(const Words& names, const std::function<void(const CrystalBuild&)>& check) {
  for (const std::string& name : names) {
    CAPTURE(name);
    if (const std::optional<CrystalBuild> build = crystal_build(name)) check(*build);
  }
}

}  // namespace

TEST_CASE("fibers that work two to one get 66% and 33%") {
  for_builds({"1.14-tracing", "1.21-tracing"}, [](const CrystalBuild& build) {
    TracedProgram program(build, "sched,evloop", "busy");
    wait_until("300 rounds", [&] { return program.rounds() >= 300; });
    // A loaded machine takes the CPU from either fiber, which evens out only in time.
    const Usage usage = program.usage_once("the shares", [](const Usage& so_far) {
      return std::abs(percent_of(so_far, "two") - 66) < 3 &&
             std::abs(percent_of(so_far, "one") - 33) < 3;
    });
    const FiberUsage& two = fiber_named(usage, "two");
    CHECK(two.switches >= 300);
    CHECK(two.switches <= program.rounds() + 1);
    CHECK(fiber_named(usage, "one").runnable.value() > two.active / 2);
    CHECK(fiber_named(usage, "sleeper").active < two.active / 8);
    CHECK(fiber_named(usage, "io").active < two.active / 8);
    CHECK(usage.unknown_events == 0);
    CHECK(usage.skipped_lines <= 1);
  });
}

TEST_CASE("a program that waits is idle, under every scheduler") {
  for_builds({"1.14-tracing", "1.21-tracing", "1.14-tracing-mt"}, [](const CrystalBuild& build) {
    const TracedProgram program(build, "sched,gc", "idle");
    const Usage usage = program.usage_once("idle threads", [](const Usage& so_far) {
      return so_far.duration > std::chrono::milliseconds(500) &&
             std::ranges::all_of(so_far.threads, [&](const ThreadUsage& thread) {
               return thread.in_fibers < so_far.duration / 5;
             });
    });
    CHECK(usage.threads.at(0).idle > usage.duration / 2);
    CHECK(fiber_named(usage, "sleeper").switches >= 2);
    CHECK(usage.unknown_events == 0);
    for (const FiberUsage& fiber : usage.fibers) {
      CHECK_FALSE(contains(fiber.name.value_or(""), ":loop"));
      CHECK(fiber.name != "Worker Loop");
    }
  });
}

TEST_CASE("the collector's time is what its own lines add up to") {
  for_builds({"1.14-tracing", "1.21-tracing"}, [](const CrystalBuild& build) {
    TracedProgram program(build, "sched,gc", "garbage");
    wait_until("some rounds", [&] { return program.rounds() >= 3; });
    std::string trace = read_file(program.path());
    trace.resize(trace.rfind('\n') + 1);
    int64_t expected = 0;
    for (const std::string_view line : split(trace, '\n')) {
      if (!line.starts_with("gc.collect ")) continue;
      expected += std::stoll(std::string(line.substr(line.rfind('=') + 1)));
    }
    const Usage usage = usage_of(trace);
    CHECK(expected > 0);
    CHECK(usage.knows_collector);
    CHECK(usage.threads.at(0).collecting.count() == expected);
  });
}

}  // namespace biopsy::test
