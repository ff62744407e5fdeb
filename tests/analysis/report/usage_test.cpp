#include <doctest/doctest.h>
#include <fmt/core.h>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

constexpr char kHostileName[] = "</script>\"\x1b[2J|";

// Two fibers named "worker" run for 30 ms and 10 ms, an unnamed one for 40 ms, and a hostile one
// for 20 ms.
std::string made_up_trace() {
  const std::pair<std::string, int> turns[] = {{"0x10:worker", 30},
                                               {"0x20:?", 40},
                                               {"0x30:worker", 10},
                                               {std::string("0x40:") + kHostileName, 20},
                                               {"0x10:worker", 0}};
  std::string trace;
  std::string current = "0x50:main";
  int64_t now = 5'000'000'000;
  for (const auto& [fiber, milliseconds] : turns) {
    trace +=
        fmt::format("sched.resume {} thread=0x7f00:main fiber={} fiber={}\n", now, current, fiber);
    current = fiber;
    now += milliseconds * int64_t{1'000'000};
  }
  return trace;
}

TEST_CASE("fibers are told apart by address, or added up by name") {
  const Json apart = biopsy_json({"tracing", "report", "-"}, made_up_trace());
  CHECK(apart["method"].text() == "events");
  CHECK(apart["fibers"][0]["id"].text() == "0x20");
  CHECK(apart["fibers"][0]["name"].is_null());
  CHECK(apart["fibers"][0]["percent"].number() == doctest::Approx(40));
  CHECK(apart["fibers"].where("id", "0x10")["active_ms"].number() == doctest::Approx(30));
  CHECK(apart["fibers"].where("id", "0x30")["longest_run_ms"].number() == doctest::Approx(10));

  const Json grouped = biopsy_json({"tracing", "report", "-", "--by", "name"}, made_up_trace());
  const Json& workers = grouped["fibers"].where("name", "worker");
  CHECK(workers["id"].is_null());
  CHECK(workers["count"].integer() == 2);
  CHECK(workers["active_ms"].number() == doctest::Approx(40));
  CHECK(workers["longest_run_ms"].number() == doctest::Approx(30));

  const std::string text = biopsy({"tracing", "report", "-"}, made_up_trace()).out;
  CHECK_CONTAINS(text, "worker 0x10\n");
  CHECK_CONTAINS(text, "\\x1b[2J");
  CHECK(!contains(text, "\x1b"));
}

TEST_CASE("the times of a damaged trace do not wrap around when they are added up") {
  std::string trace;
  for (const char* time : {"1", "900000000000000000"}) {
    for (int thread = 1; thread <= 12; ++thread) {
      trace += fmt::format("sched.resume {0} thread=0x{1}:t fiber=0x{1}1:w fiber=0x{1}0:w\n", time,
                           thread);
    }
  }
  const Json report = biopsy_json({"tracing", "report", "-", "--by", "name"}, trace);
  CHECK(report["active_ms"].number() >= 9e11);
  CHECK(report["fibers"][0]["active_ms"].number() >= 9e11);
}

TEST_CASE("the timeline has a slice for each turn, under either spelling") {
  const Scratch scratch;
  const Outcome outcome = biopsy({"tracing", "report", "-", "--timeline", scratch.path("a.json"),
                                  "-o", scratch.path("b.trace.json")},
                                 made_up_trace());
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK_CONTAINS(outcome.out, "Active ms");
  CHECK(read_file(scratch.path("a.json")) == read_file(scratch.path("b.trace.json")));

  const Json events = Json::parse(read_file(scratch.path("a.json")))["traceEvents"];
  CHECK_CONTAINS(events.where("name", "thread_name")["args"]["name"].text(), "main");
  const Json& unnamed = events.where("name", "0x20");
  CHECK(unnamed["ph"].text() == "X");
  CHECK(unnamed["ts"].number() == doctest::Approx(30'000));
  CHECK(unnamed["dur"].number() == doctest::Approx(40'000));
  CHECK(events.where("name", kHostileName)["dur"].number() == doctest::Approx(20'000));
}

TEST_CASE("wrong words to the tracing commands are usage errors") {
  for (const Words& words : {Words{"tracing", "report", "-", "--by", "colour"},
                             Words{"tracing", "on", "-p", "1", "--for", "0"},
                             Words{"tracing", "on", "-p", "1", "--to", "-"},
                             Words{"tracing", "report", "-", "--timeline", "x.svg"}}) {
    CHECK(biopsy(words).exit_code == 2);
  }
}

}  // namespace
}  // namespace biopsy::test
