#include <doctest/doctest.h>
#include <sys/syscall.h>

#include <cmath>

#include "support/answers.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

enum class Way : uint8_t { kPerfEvents, kStops };

std::optional<std::string> hotspots(const std::string& build) {
  const auto found = crystal_build(build);
  return found ? std::optional(found->of("hotspots").program()) : std::nullopt;
}

std::string default_program() {
  return hotspots("1.6-default").value();
}

std::vector<std::string> one_build_of_each_version() {
  std::vector<std::string> programs;
  for (const char* build : {"1.6-default", "1.14-default", "1.21-release"}) {
    if (const auto program = hotspots(build)) programs.push_back(*program);
  }
  return programs;
}

Outcome run_profile(Way way, const Words& arguments) {
  const Words words{"env",
                    way == Way::kStops ? "BIOPSY_NO_PERF_EVENTS=1" : "BIOPSY_NO_PERF_EVENTS=",
                    build_path("biopsy"),
                    "profile",
                    "--quiet",
                    "--json",
                    "--rate",
                    "1000"};
  return run(words + arguments);
}

Json profile(Way way, const Words& arguments) {
  const Outcome outcome = run_profile(way, arguments);
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return Json::parse(outcome.out);
}

bool has_perf_events() {
  static const bool has = contains(
      notes_of(profile(Way::kPerfEvents, {"--", default_program(), "split", "1"})), "by perf");
  if (!has) skip("perf events are not allowed here");
  return has;
}

std::vector<Way> ways() {
  return has_perf_events() ? std::vector{Way::kPerfEvents, Way::kStops} : std::vector{Way::kStops};
}

double share_of(const Json& part, const std::string& function) {
  return total_of(part, function) / part["total"].number();
}

TEST_CASE("a three-to-one split is measured within 3 points, under the fibers that ran it") {
  for (const std::string& program : one_build_of_each_version()) {
    for (const Way way : ways()) {
      CAPTURE(program);
      CAPTURE(way);
      // Stops come at random: of 4,000, the share has a standard error of 0.7 points.
      const char* span = way == Way::kStops ? "1000" : "100";
      const Json report = profile(way, {"--by", "fiber", "--", program, "fibers", span});
      const double heavy = total_of(report, "heavy");
      const double light = total_of(report, "light");
      CHECK(std::abs(heavy / (heavy + light) - 0.75) <= 0.03);
      CHECK(heavy + light == doctest::Approx(4 * std::stod(span)).epsilon(0.2));
      CHECK(total_of(report["groups"].where("name", "fiber big"), "heavy") == heavy);
      CHECK(total_of(report["groups"].where("name", "fiber small"), "light") == light);
      CHECK(report["functions"].where("function", "burn")["total"].number() ==
            total_of(report, "burn"));  // in one row, though `times` is part of its code
      CHECK(share_of(report, "(callers unknown)") < 0.02);
      CHECK_CONTAINS(notes_of(report), way == Way::kStops ? "brief stop" : "with no stop");
    }
  }
}

TEST_CASE("a fiber that has ended is not taken for the next one on its stack") {
  if (!has_perf_events()) return;
  for (const std::string& program : one_build_of_each_version()) {
    CAPTURE(program);
    const Json report = profile(Way::kPerfEvents, {"--by", "fiber", "--", program, "brief", "60"});
    const Json& big = report["groups"].where("name", "fiber big");
    const Json& small = report["groups"].where("name", "fiber small");
    CHECK(total_of(big, "light") == 0);
    CHECK(total_of(small, "heavy") == 0);
    CHECK(total_of(big, "heavy") >= 0.9 * total_of(report, "heavy"));
  }
}

TEST_CASE("wall mode counts a blocked thread and parked fibers, and cpu mode neither") {
  for (const std::string& program : one_build_of_each_version()) {
    CAPTURE(program);
    Process target({program, "dozing", "600000", "3000"});  // too many to read at each tick
    target.wait_for("ready");
    wait_until("it dozes", [&] {
      return read_file("/proc/" + target.pid_text() + "/syscall")
          .starts_with(std::to_string(SYS_clock_nanosleep) + " ");
    });
    const Words attached{"-p", target.pid_text(), "-d", "200ms", "--by", "fiber"};
    const auto with = [&](const Words& flags) { return profile(Way::kStops, attached + flags); };
    const Json parked = with({"--parked"});
    const Json& dozer = parked["groups"].where("name", "fiber dozer");
    CHECK(share_of(dozer, "doze") == 1);
    CHECK(share_of(dozer, "Fiber#run") == 1);
    CHECK(total_of(parked, "wait_for_order") ==
          doctest::Approx(3000 * dozer["total"].number()).epsilon(0.02));
    CHECK(total_of(parked, "(garbage collection)") == 0);
    CHECK(total_of(with({"--mode", "wall"}), "wait_for_order") == 0);
    CHECK(total_of(with({}), "doze") == 0);
  }
}

TEST_CASE("a collection is one frame, on top of the stack that set it off") {
  for (const std::string build : {"1.6-default", "1.6-static", "1.6-stripped", "1.21-release"}) {
    const auto program = hotspots(build);
    if (!program) continue;
    CAPTURE(build);
    const Json report = profile(ways().front(), {"--", *program, "collect", "200"});
    const Json& row = report["functions"].where("function", "(garbage collection)");
    CHECK(row["self"].number() == row["total"].number());
    CHECK(share_of(report, "(garbage collection)") > 0.7);
    CHECK(total_of(report, "GC_gcollect") < 0.02 * report["total"].number());
    if (build != "1.6-stripped") CHECK(total_of(report, "litter") > 150);
  }
}

TEST_CASE("a deep stack is whole, or says that its callers are unknown") {
  for (const Way way : ways()) {
    CAPTURE(way);
    // It must outlast the gap after a stop, which is ten times the stop: 600 ms under emulation.
    const Json deep = profile(way, {"--", default_program(), "deep", "1000", "500"});
    CHECK(total_of(deep, "light") > 0);
    CHECK(total_of(deep, "Fiber#run") >= total_of(deep, "light"));
  }
  const Json cut = profile(ways().front(), {"--", default_program(), "deep", "50", "30000"});
  CHECK(total_of(cut, "light") > 0);
  CHECK(total_of(cut, "(callers unknown)") >= total_of(cut, "light"));
}

TEST_CASE("a program that is started does not run unseen while the guardian starts") {
  const Outcome outcome =
      run({"env", "BIOPSY_NO_PERF_EVENTS=1", "LD_AUDIT=" + build_path("libslow_guardian.so"),
           build_path("biopsy"), "profile", "--json", "--", default_program(), "split", "150"});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK(total_of(Json::parse(outcome.out), "heavy") > 0);
}

TEST_CASE("a thread that starts meanwhile is sampled") {
  for (const Way way : ways()) {
    CHECK(total_of(profile(way, {"--", default_program(), "thread", "100"}), "heavy") > 150);
  }
}

TEST_CASE("an exit or an exec midway gives the profile so far") {
  for (const Way way : ways()) {
    for (const char* ending : {"exit", "exec"}) {
      CAPTURE(way);
      CAPTURE(ending);
      Process target({default_program(), "until-told", ending});
      target.wait_for("ready");
      Process tool({"env", way == Way::kStops ? "BIOPSY_NO_PERF_EVENTS=1" : "A=", "sh", "-c",
                    R"(exec "$0" profile --json -p "$1" 2>&1)", build_path("biopsy"),
                    target.pid_text()});
      tool.wait_for("Recording");
      target.send("go\n");
      const Json report = Json::parse("{" + tool.wait_for("{"));
      CHECK(share_of(report, "light") > 0.8);
      CHECK(tool.finish().exit_code == 0);
    }
  }
}

TEST_CASE("stops obey --max-pause") {
  Process target({default_program(), "forever"});
  target.wait_for("ready");
  const Outcome refused =
      run_profile(Way::kStops, {"-p", target.pid_text(), "-d", "1", "--max-pause", "0.001ms"});
  CHECK(refused.exit_code != 0);
  CHECK_CONTAINS(refused.err, "--max-pause");
}

TEST_CASE("both debuggers sample by perf events") {
  if (!has_perf_events()) return;
  Process target({default_program(), "forever"});
  target.wait_for("ready");
  for (const Front debugger : kDebuggers) {
    CAPTURE(name_of(debugger));
    const Outcome outcome =
        run_in(debugger, target.pid(), "profile -d 600ms --rate 1000 --json -q");
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
    const Json report = Json::parse(outcome.out);
    CHECK(total_of(report, "light") > 0);
    CHECK(share_of(report, "heavy") + share_of(report, "light") > 0.95);
  }
}

}  // namespace
}  // namespace biopsy::test
