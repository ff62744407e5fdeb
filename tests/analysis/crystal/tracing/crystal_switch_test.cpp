#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/traced.h"

namespace biopsy::test {
namespace {

double percent_of(const Json& report, const std::string& name) {
  return report["fibers"].where("name", name)["percent"].number();
}

// The shares are of the time on the clock, so a loaded machine can skew those of a short run.
bool is_two_to_one(const Json& report) {
  CHECK(report["method"].text() == "events");
  MESSAGE("two ", percent_of(report, "two"), "%, one ", percent_of(report, "one"), "%");
  return std::abs(percent_of(report, "two") - 66) <= 3 &&
         std::abs(percent_of(report, "one") - 33) <= 3;
}

bool converges(const std::function<Json(int seconds)>& measure) {
  return std::ranges::any_of(std::array{1, 4, 16},
                             [&](int seconds) { return is_two_to_one(measure(seconds)); });
}

TEST_CASE("record finds two fibers that work two to one, and leaves the process as it was") {
  for (const CrystalBuild& build : tracing_builds()) {
    INFO(build.name());
    Traced program(build.program());
    CHECK(converges([&](int seconds) {
      Json report = program.json({"record", "-d", std::to_string(seconds)});
      const int line = line_of(build.source(), "spawn do # unnamed");
      CHECK(std::ranges::any_of(report["fibers"].items(), [&](const Json& fiber) {
        return !fiber["spawned_at"].is_null() && fiber["spawned_at"]["line"].integer() == line;
      }));
      return report;
    }));
    program.wait_until_restored();
  }
}

TEST_CASE("on, continue, off and report in a debugger leave out the time at its prompt") {
  for (const CrystalBuild& build : tracing_builds()) {
    Traced program(build.program());
    for (const Front debugger : kDebuggers) {
      INFO(build.name(), " in ", name_of(debugger));
      const std::string shell = debugger == Front::kGdb ? "shell " : "platform shell ";
      CHECK(converges([&](int seconds) {
        const Scratch scratch;
        const std::string path = scratch.path("trace");
        const std::string interrupt = scratch.write(
            "interrupt",
            fmt::format("(sleep {}; kill -INT {}) >/dev/null 2>&1 &", seconds, program.pid()));
        const auto outcomes = run_in_debugger(
            debugger, program.pid(),
            {"tracing on sched --to " + path, shell + "sleep 0.2", shell + "sh " + interrupt,
             "continue", shell + "sleep 0.4", "tracing off", "tracing report " + path + " --json"});
        for (const Outcome& outcome : outcomes)
          REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
        program.wait_until_restored();
        return Json::parse(outcomes.back().out);
      }));
      program.wait_for_turns();
    }
  }
}

TEST_CASE("record works in a debugger, and one front end can end what another began") {
  for (const CrystalBuild& build : tracing_builds()) {
    if (build.version != "1.21") continue;
    Traced program(build.program());
    const Scratch scratch;
    for (const Front debugger : kDebuggers) {
      program.json({"on", "--to", scratch.path("trace"), "--force"});
      const auto outcomes = run_in_debugger(debugger, program.pid(),
                                            {"tracing off", "tracing record -d 500ms --json -q"});
      CHECK_CONTAINS(outcomes[0].out, "Tracing is off");
      const Json report = Json::parse(outcomes[1].out);
      CHECK(report["method"].text() == "events");
      CHECK(percent_of(report, "two") > percent_of(report, "one"));
      program.wait_until_restored();
    }
  }
}

TEST_CASE("the trace is complete when off returns, and grows no more") {
  for (const CrystalBuild& build : tracing_builds()) {
    INFO(build.name());
    Traced program(build.program(), {"garbage"});
    const Scratch scratch;
    const std::string path = scratch.write("trace", "precious");
    CHECK(program.json({"status"})["sections"].items().empty());
    CHECK_CONTAINS(program.run({"on", "--to", path}).err, "--force");
    CHECK(program.run({"on", "alloc"}).exit_code == 2);
    CHECK(program.run({"on", "--to", scratch.path("no/folder")}).exit_code == 1);
    CHECK(read_file(path) == "precious");
    CHECK(program.state() == program.first_state());

    program.json({"on", "sched,gc", "--to", path, "--force"});
    CHECK(program.sections() == 3);
    CHECK(program.json({"status"})["output"].text() == path);
    CHECK_CONTAINS(program.run({"on"}).err, "already");
    program.wait_for_turns(3);
    const Json off = program.json({"off"});
    const std::string trace = read_file(path);
    CHECK(off["output_bytes"].integer() == std::ssize(trace));
    CHECK(trace.starts_with("biopsy.trace "));
    CHECK(contains(trace, "\ngc.malloc "));
    CHECK(split(trace, '\n').back().starts_with("biopsy.end "));
    program.wait_until_restored();
    program.wait_for_turns(3);
    CHECK(read_file(path).size() == trace.size());
  }
}

TEST_CASE("the collector's time is kept apart, though the runtime does not report it") {
  for (const CrystalBuild& build : tracing_builds()) {
    INFO(build.name());
    Traced program(build.program(), {"garbage", "idle"});
    const Json report = program.json({"record", "-d", "500ms"});
    double collecting = 0;
    for (const Json& thread : report["threads"].items()) {
      collecting += thread["collector_ms"].number();
    }
    CHECK(collecting > 0);
    CHECK(report["fibers"].where("name", "garbage")["active_ms"].number() > 0);
  }
}

TEST_CASE("without --to it goes where CRYSTAL_TRACE_FILE pointed, or to standard error") {
  for (const CrystalBuild& build : tracing_builds()) {
    const Scratch scratch;
    Traced to_file(build.program(), {}, {"CRYSTAL_TRACE_FILE=" + scratch.path("trace")});
    Traced to_error(build.program());
    for (Traced* program : {&to_file, &to_error}) {
      program->json({"on"});
      program->wait_for_turns(5);
      program->json({"off"});
      program->wait_until_restored();
    }
    CHECK(contains(read_file(scratch.path("trace")), "\nsched.resume "));
    CHECK(contains(to_error.process().finish().err, "\nsched.resume "));
  }
}

TEST_CASE("a process that traced from its start gets that back, and a second off ends it") {
  for (const CrystalBuild& build : tracing_builds()) {
    const Scratch scratch;
    const std::string own = scratch.path("own");
    Traced program(build.program(), {}, {"CRYSTAL_TRACE=sched", "CRYSTAL_TRACE_FILE=" + own});
    CHECK(program.json({"status"})["output"].text() == own);
    program.json({"on", "gc", "--to", scratch.path("ours")});
    CHECK(program.json({"off"})["sections"][0].text() == "sched");
    program.wait_until_restored();
    const size_t before = read_file(own).size();
    program.wait_for_turns(5);
    CHECK(read_file(own).size() > before);
    CHECK(program.json({"off"})["sections"].items().empty());
    CHECK(program.sections() == 0);
  }
}

TEST_CASE("a stripped build can be switched, and one without -Dtracing says so") {
  for (const CrystalBuild& build : tracing_builds()) {
    const Scratch scratch;
    REQUIRE(run({"strip", "-o", scratch.path("stripped"), build.program()}).exit_code == 0);
    Traced program(scratch.path("stripped"), {}, {}, build.program());
    program.json({"on", "--to", scratch.path("trace")});
    CHECK(program.sections() == 2);
    program.json({"off"});
    program.wait_until_restored();
  }
  Process plain({crystal_build("1.6-default")->of("shares").program(), "idle"});
  plain.wait_for("ready");
  const Json status = biopsy_json({"tracing", "status", "-p", plain.pid_text()});
  CHECK(!status["available"].flag());
  CHECK_CONTAINS(status["why_not"].text(), "-Dtracing");
  CHECK(biopsy({"tracing", "on", "-p", plain.pid_text()}).exit_code == 1);
}

TEST_CASE("the file is ours even where the process has other mounts") {
  if (run({"unshare", "--mount", "true"}).exit_code != 0) return skip("no mount namespaces");
  for (const CrystalBuild& build : tracing_builds()) {
    const Scratch scratch;
    Traced program(build.program(), {},
                   {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none "$0" && exec "$1")",
                    scratch.path()});
    program.json({"on", "--to", scratch.path("trace")});
    program.wait_for_turns(5);
    program.json({"off"});
    CHECK(contains(read_file(scratch.path("trace")), "\nsched.resume "));
  }
}

}  // namespace
}  // namespace biopsy::test
