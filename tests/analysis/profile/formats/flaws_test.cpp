// Files with a flaw that their profiler wrote itself, and Vernier's.

#include <doctest/doctest.h>

#include "support/answers.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

Json report_of(const std::string& file, const std::string& warning) {
  const Outcome outcome = biopsy({"profile", "report", "-", "--json"}, file);
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK(outcome.err.empty() == warning.empty());
  CHECK_CONTAINS(outcome.err, warning);
  return Json::parse(outcome.out);
}

TEST_CASE("stackprof's stacks may have frames that it does not list, or does not name") {
  const std::string start =
      R"({"mode":"cpu","samples":12,"missed_samples":0,"frames":{"70":{"name":"run","file":"/a.rb"},)";
  const Json lost = report_of(start + R"x("5":{"name":"(sweeping)"}},"raw":[1,70,9,2,1,5,3]})x",
                              "lacks the frame");
  CHECK(total_of(lost, "run") == 9);
  CHECK(total_of(lost, "(garbage collection)") == 3);

  const Json unnamed =
      report_of(start + R"("71":{"file":"/b.rb"}},"raw":[2,70,71,8,2,70,99,4]})", "2 frames");
  CHECK(total_of(unnamed, "run") == 12);
  CHECK(total_of(unnamed, "(unknown)") == 12);
}

TEST_CASE("callgrind may use a number that it never names") {
  const Json said = report_of(
      "events: Ir\nfl=(1) a.c\nfn=(1) main\n1 3\ncob=(9)\ncfn=(2) leaf\ncalls=1 1\n1 "
      "7\nob=(9)\nfn=(2)\n1 7\n",
      "lacks 1 name");
  CHECK(total_of(said, "main") == 10);
  CHECK(total_of(said, "leaf") == 7);
}

const std::string kVernier = R"({"meta":{"product":"Ruby/Vernier"},"threads":[{"name":"worker",
    "stringArray":["Job#run","app/job.rb","Rack::Head#call","gem:rack-3.0.8:lib/rack/head.rb","Array#sort","<cfunc>"],
    "funcTable":{"name":[0,2,4],"fileName":[1,3,5],"lineNumber":[1,9,null]},
    "frameTable":{"func":[0,1,2],"line":[2,10,0]},
    "stackTable":{"frame":[0,1,2],"prefix":[null,0,1]},
    "samples":{"stack":[2,0,1],"weight":[6,3,1],"weightType":"samples"}}]})";

TEST_CASE("Vernier's samples have weights, threads and shortened paths") {
  const Json said = report_of(kVernier, "");
  CHECK(said["samples"].integer() == 10);
  CHECK(total_of(said, "Array#sort") == 6);
  CHECK(said["packages"].where("package", "rack")["self"].integer() == 7);
  CHECK_CONTAINS(biopsy({"profile", "report", "-", "--by", "thread"}, kVernier).out,
                 "thread worker");
  CHECK(report_of(replaced(kVernier, R"(:"samples")", R"(:"bytes")"), "")["unit"].text() ==
        "bytes");
  CHECK_CONTAINS(
      biopsy({"profile", "report", "-"}, replaced(kVernier, "[null,0,1]", "[null,2,1]")).err,
      "threads[0].stackTable.prefix[1] refers to item 2");
}

TEST_CASE("the outside samples of each have 90 of 100 in one function") {
  for (const auto& [name, function] : {std::pair("stackprof_lost_gc_frame.json", "Cart#total"),
                                       {"vernier_small.json", "Cart#total"},
                                       {"unnamed_object.callgrind", "work"}}) {
    const auto file = shared_file(std::string("cases/") + name);
    if (!file) return;
    const Json said = biopsy_json({"profile", "report", *file});
    CHECK(said["total"].integer() == 100);
    CHECK(total_of(said, function) == 90);
  }
}

TEST_CASE("code that a library evaluates counts for that library") {
  const Json said = report_of(
      "a - /app/a.rb;b - /gems/erubi-1.12.0/lib/erubi.rb;c - (eval) 5\n"
      "a - /app/a.rb;d - (eval at /gems/tilt-2.0.0/lib/tilt.rb:9) 3\n",
      "");
  CHECK(said["packages"].where("package", "erubi")["self"].integer() == 5);
  CHECK(said["packages"].where("package", "tilt")["self"].integer() == 3);
}

}  // namespace
}  // namespace biopsy::test
