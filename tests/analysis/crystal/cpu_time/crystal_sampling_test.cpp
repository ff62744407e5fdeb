#include <doctest/doctest.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "attach/procfs/proc.h"
#include "attach/targets/ptrace_target.h"
#include "crystal/cpu_time/sample_usage.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;
using Enough = std::function<bool(const Usage&)>;

double milliseconds(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double active(const Usage& usage, const std::string& name) {
  Duration sum{};
  for (const FiberUsage& fiber : usage.fibers) sum += fiber.name == name ? fiber.active : 0ns;
  return milliseconds(sum);
}

double total(const Usage& usage, Duration ThreadUsage::*part) {
  Duration sum{};
  for (const ThreadUsage& thread : usage.threads) sum += thread.*part;
  return milliseconds(sum);
}

Enough has_seen(const std::string& name, double wanted) {
  return [=](const Usage& usage) { return active(usage, name) >= wanted; };
}

// Of these two alone: the others wake by the clock, so their share grows with the machine's load.
bool is_two_to_one(double two, double one) {
  return std::abs(100 * two / (two + one) - 66) <= 3 && std::abs(100 * one / (two + one) - 33) <= 3;
}

// A loaded machine allows few looks, so chance is given up to ten times as long to even out.
bool can_judge(double two, double one) {
  return two + one >= (is_two_to_one(two, one) ? 1200 : 12000);
}

// Samples until there is enough to judge by, however loaded the machine is.
Usage sample(int pid, const Enough& enough, const std::string& symbols_file = "") {
  PtraceTarget target(pid, build_path("biopsy"));
  Monitor silent;
  const auto probe = crystal::sample_usage(target, symbols_file, silent);
  UsageMeter meter;
  const auto start = Clock::now();
  const auto tick = [&] {
    probe->look(meter, Clock::now() - start);
    return !enough(meter.usage());
  };
  const SampledRun run = target.run_with({1ms, true, tick}, 120s, silent);
  REQUIRE(run.end != SampledRun::End::kElapsed);
  return probe->finish(meter, Clock::now() - start, silent);
}

// Compiling every kind takes minutes, so that is left to whoever names them.
std::vector<CrystalBuild> builds(const Words& names) {
  std::vector<CrystalBuild> found;
  if (std::getenv("BIOPSY_CRYSTAL_BUILDS") != nullptr) {
    for (const CrystalBuild& build : crystal_builds()) found.push_back(build.of("shares"));
    return found;
  }
  for (const std::string& name : names) {
    if (const auto build = crystal_build(name)) found.push_back(build->of("shares"));
  }
  return found;
}

const Words kVersions = {"1.6-default", "1.14-default", "1.21-default"};

// With one worker, -Dpreview_mt has its fibers take turns too.
struct Shares : Process {
  explicit Shares(const CrystalBuild& build, const std::string& argument = "")
      : Process({"env", "CRYSTAL_WORKERS=1", build.program(), argument}) {
    wait_for("ready");
  }
};

}  // namespace

TEST_CASE("samples find work done two to one") {
  for (const CrystalBuild& build :
       builds({"1.6-default", "1.14-default", "1.21-default", "1.21-stripped", "1.6-mt"})) {
    INFO(build.name());
    Shares program(build);
    const Usage usage = sample(program.pid(), [](const Usage& so_far) {
      // The last stretches are added only at the end, so stay clear of the limits.
      const double two = active(so_far, "two"), one = active(so_far, "one");
      return can_judge(two + 50, one) && can_judge(two, one + 50);
    });
    const double all = total(usage, &ThreadUsage::in_fibers);
    const double two = active(usage, "two"), one = active(usage, "one");
    CHECK_MESSAGE(is_two_to_one(two, one), two, " to ", one);
    CHECK(two + one > 0.85 * all);
    CHECK(usage.method == Usage::Method::kSamples);
    CHECK(usage.knows_collector);
    CHECK(total(usage, &ThreadUsage::collecting) < all / 50);

    // Whichever goes second in a round is queued while the other works.
    Duration runnable{};
    for (const FiberUsage& fiber : usage.fibers) runnable += fiber.runnable.value_or(0ns);
    CHECK(milliseconds(runnable) > all / 5);
    program.send("still here\n");
    CHECK(program.read_line() == "still here");
  }
}

TEST_CASE("tracing record samples Crystal in the shell and in both debuggers") {
  for (const Front front : kFronts) {
    INFO(name_of(front));
    Shares program(crystal_build("1.6-default")->of("shares"));
    double two = 0, one = 0, all = 0;
    while (!can_judge(two, one)) {
      const Outcome outcome = run_in(front, program.pid(), "tracing record -d 1500ms -q --json");
      REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);
      const Json report = Json::parse(outcome.out);
      CHECK(report["method"].text() == "samples");
      two += report["fibers"].where("name", "two")["active_ms"].number();
      one += report["fibers"].where("name", "one")["active_ms"].number();
      all += report["active_ms"].number();
    }
    CHECK_MESSAGE(is_two_to_one(two, one), two, " to ", one);
    CHECK(two + one > 0.85 * all);
    program.send("still here\n");
    CHECK(program.read_line() == "still here");
  }
}

TEST_CASE("waiting for events is idle, and a system call holds its thread") {
  for (const CrystalBuild& build : builds(kVersions)) {
    INFO(build.name());
    Process program({build.program(), "idle", "blocked"});
    program.wait_for("ready");
    const Usage usage = sample(program.pid(), has_seen("blocked", 200));
    const double blocked = active(usage, "blocked");
    CHECK(total(usage, &ThreadUsage::idle) > blocked / 2);
    CHECK(total(usage, &ThreadUsage::in_fibers) < blocked * 1.2);

    // It sleeps as long as it blocks, and is mostly the last to have run.
    CHECK(blocked < milliseconds(usage.duration) * 0.65);
  }
}

TEST_CASE("the collector's time is no fiber's") {
  for (const CrystalBuild& build : builds(kVersions)) {
    INFO(build.name());
    Shares program(build, "garbage");
    const Usage usage = sample(program.pid(), has_seen("garbage", 300));
    CHECK(usage.knows_collector);
    CHECK(total(usage, &ThreadUsage::collecting) > 10);
  }
}

TEST_CASE("fibers that have ended keep their names and sites, also at a reused address") {
  for (const CrystalBuild& build : builds({"1.6-default", "1.21-stripped"})) {
    INFO(build.name());
    Process program({build.program(), "idle", "brief"});
    program.wait_for("ready");
    const Usage usage = sample(program.pid(), has_seen("named and brief", 80), build.unstripped());
    const auto line = static_cast<uint32_t>(line_of(build.source(), "# brief"));
    int unnamed = 0;
    for (const FiberUsage& fiber : usage.fibers) {
      const uint32_t site = fiber.spawned_at ? fiber.spawned_at->line : 0;
      if (site == line) ++unnamed;
      if (site == line) CHECK(!fiber.name);
      if (fiber.name == "named and brief") CHECK(site == line + 2);
    }
    CHECK(unnamed > 1);
  }
}

TEST_CASE("a target that exits midway still gives its result") {
  const CrystalBuild build = crystal_build("1.6-default")->of("shares");
  Shares program(build);
  const Usage usage = sample(program.pid(), [&](const Usage& so_far) {
    if (active(so_far, "two") > 50) kill(program.pid(), SIGKILL);
    return false;
  });
  const auto two = std::ranges::find(usage.fibers, "two", &FiberUsage::name);
  REQUIRE(two != usage.fibers.end());
  REQUIRE(two->spawned_at);
  CHECK(two->spawned_at->line == line_of(build.source(), "spawn(name: \"two\")"));
}

TEST_CASE("neither a gap between looks nor a stop is charged to a fiber") {
  Shares program(crystal_build("1.6-default")->of("shares"));
  const Usage late = sample(program.pid(), [](const Usage& so_far) {
    std::this_thread::sleep_for(100ms);
    return so_far.observations == 4;
  });
  CHECK(total(late, &ThreadUsage::in_fibers) <= 3 * 4);
  CHECK_CONTAINS(late.notes.back(), "kept from looking");

  kill(program.pid(), SIGSTOP);
  wait_until("it stops", [&] { return proc::status(program.pid()).text("State")[0] == 'T'; });
  PtraceTarget target(program.pid(), build_path("biopsy"));
  Monitor silent;
  const auto probe = crystal::sample_usage(target, "", silent);
  UsageMeter meter;
  for (Duration now{}; now < 10ms; now += 1ms) probe->look(meter, now);
  CHECK(total(probe->finish(meter, 10ms, silent), &ThreadUsage::in_fibers) == 0);
}

TEST_CASE("threads of execution contexts are followed as they come and go") {
  const auto build = crystal_build("1.21-default");
  if (!build) return;
  Process program({build->of("contexts").program()});
  program.wait_for("ready");
  const Usage usage = sample(program.pid(), [](const Usage& so_far) {
    const auto guests = std::ranges::count(so_far.threads, "guest", &ThreadUsage::name);
    return guests >= 3 && active(so_far, "visitor") > 50;
  });
  const double all = milliseconds(usage.duration);
  CHECK(active(usage, "hog") > active(usage, "visitor"));
  CHECK(active(usage, "napper") + active(usage, "waiter") < all / 50);

  // "main" is also the fiber of each guest, of the monitor and of each thread in the pool.
  CHECK(active(usage, "main") < all / 3);
  for (const ThreadUsage& thread : usage.threads) {
    INFO(thread.name);
    CHECK(thread.name != "SYSMON");
    if (thread.name == "waiter") CHECK(thread.idle > thread.in_fibers);
  }
}

TEST_CASE("threads are found in another PID namespace") {
  if (run({"unshare", "-pf", "true"}).exit_code != 0) return skip("no PID namespace can be made");
  Process container(
      {"unshare", "-pf", "--kill-child", crystal_build("1.6-default")->of("shares").program()});
  container.wait_for("ready");
  const int pid = std::stoi(run({"pgrep", "-P", container.pid_text()}).out);
  const Usage usage = sample(pid, has_seen("two", 20));
  CHECK(usage.threads.at(0).id == pid);
}

}  // namespace biopsy::test
