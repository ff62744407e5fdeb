#include <doctest/doctest.h>

#include "foreign_files.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

using namespace std::string_literals;
using Stacks = std::map<std::string, double>;

std::string marshalled(const std::string& expression) {
  const Outcome outcome =
      run({"ruby", "--disable-gems", "-e", "print Marshal.dump((" + expression + "))"});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return outcome.out;
}

Stacks stacks_of(const Json& lines) {
  Stacks stacks;
  for (const Json& line : lines.items()) stacks[line["stack"].text()] += line["count"].number();
  return stacks;
}

void check_collector(const CallGraph& graph, const Json& report) {
  double samples = 0;
  for (const Json& frame : report["frames"].items()) {
    if (frame["name"].text().starts_with('(')) samples += frame["samples"].number();
  }
  if (samples > 0) CHECK(function_in(graph, kCollectorFrame.function).self == samples);
}

void check_functions(const CallGraph& graph, const Json& report) {
  std::map<std::string, int> namesakes;
  for (const Json& frame : report["frames"].items()) ++namesakes[frame["name"].text()];
  for (const Json& frame : report["frames"].items()) {
    const std::string& name = frame["name"].text();
    if (namesakes[name] > 1 || name.starts_with('(')) continue;
    CAPTURE(name);
    const CallGraph::Function function = function_in(graph, name);
    CHECK(function.self == frame["samples"].number());
    CHECK(function.total == frame["total_samples"].number());
    const bool is_native = frame["file"].text() == "<cfunc>";
    CHECK(function.frame.file == (is_native ? "" : frame["file"].text()));
    CHECK((function.frame.origin == Frame::Origin::kNative) == is_native);
  }
}

TEST_CASE("stackprof's dumps give the figures of its own report") {
  const ForeignFiles& files = stackprof_files();
  REQUIRE(files.report.items().size() == 10);
  for (const Json& report : files.report.items()) {
    for (const char* extension : {".dump", ".json"}) {
      const std::string name = report["name"].text() + extension;
      CAPTURE(name);
      const Recording recording = files.read(name);
      const CallGraph graph = call_graph_of(recording);
      CHECK(graph.total() > 0);
      CHECK(graph.total() == report["samples"].number());
      CHECK(recording.profile.totals(0)[kEmptyStack] == doctest::Approx(graph.total()));
      check_functions(graph, report);
      check_collector(graph, report);

      CHECK(recording.graph.has_value() == !contains(name, "raw"));
      if (!recording.graph) {
        // stackprof counts a sample that had no frames, but lists no stack for it.
        Stacks listed = folded(recording.profile);
        listed.erase(kUnknownCallersFrame.function);
        CHECK(listed == stacks_of(report["folded"]));
      }

      const std::string& mode = report["mode"].text();
      if (mode == "cpu" || mode == "wall") {
        CHECK(recording.mode == mode);
        CHECK(recording.period.value().count() == report["interval"].integer() * 1000);
      } else {
        CHECK_FALSE(recording.period.has_value());
        CHECK_CONTAINS(recording.notes.at(0), "not time");
      }
    }
  }
}

TEST_CASE("a dump without stacks keeps its calls") {
  const CallGraph graph = call_graph_of(stackprof_files().read("custom-graph.dump"));
  CHECK(call_in(graph, "Object#work", "Object#naïve").total == 9);
  CHECK(function_in(graph, "<main>").total == 9);
}

TEST_CASE("old dumps have no frame for the collector, and count each level of a recursion") {
  const CallGraph graph =
      call_graph_of(parsed(marshalled(R"({version: 1.1, mode: :cpu, interval: 1000,
      samples: 10, gc_samples: 3, missed_samples: 0,
      frames: {2**40 => {name: "f", file: "f.rb", line: 1, total_samples: 24, samples: 6,
                         edges: {2**40 => 18}}}})")));
  CHECK(function_in(graph, kCollectorFrame.function).self == 3);
  CHECK(function_in(graph, kUnknownCallersFrame.function).self == 1);
  CHECK(function_in(graph, "f").total <= 10);
}

TEST_CASE("the collector and its phases are one frame") {
  const std::string start = R"js({"mode":"cpu","samples":6,"missed_samples":0,"frames":{
      "1":{"name":"(garbage collection)","file":"","samples":1,"total_samples":6,
           "edges":{"3":2,"5":3}},
      "3":{"name":"(marking)","file":"","samples":2,"total_samples":2},
      "5":{"name":"(sweeping)","file":"","samples":3,"total_samples":3}})js";
  for (const std::string end : {"}", R"(,"raw":[2,1,3,2,2,1,5,3,1,1,1]})"}) {
    const Recording recording = parsed(start + end);
    CHECK(folded(recording.profile) == Stacks{{kCollectorFrame.function, 6}});
    CHECK(call_graph_of(recording).calls.empty());
  }
}

TEST_CASE("new dumps have a line for each frame of a stack") {
  const Profile profile = parsed(R"({"mode":"wall","samples":5,"missed_samples":0,
      "frames":{"8":{"name":"f","file":"f.rb","line":1}},
      "raw":[1,8,2,1,8,3],"raw_lines":[1,4,2,1,7,3]})")
                              .profile;
  std::map<uint32_t, double> by_line;
  for (const StackId stack : profile.weighted_stacks()) {
    by_line[profile.frame(profile.top_of(stack)).line] = profile.values(stack)[0];
  }
  CHECK(by_line == std::map<uint32_t, double>{{4, 2}, {7, 3}});
}

TEST_CASE("Ruby's objects and classes are refused by name") {
  CHECK_CONTAINS(refusal(marshalled("[Object.new]")), "object of class Object at byte 4");
  CHECK_CONTAINS(refusal(marshalled("{metadata: Time.now}")), "object of class Time");
  CHECK_CONTAINS(refusal(marshalled("Struct.new('Pair', :a).new")), "class Struct::Pair");
  CHECK_CONTAINS(refusal(marshalled("File")), "the Ruby class File");
  CHECK_CONTAINS(refusal(marshalled("Kernel")), "the Ruby module Kernel");
}

TEST_CASE("a damaged dump is refused with the place") {
  CHECK_CONTAINS(refusal(marshalled("a = []; a << a")), "byte 4 is to a value that contains it");
  CHECK_CONTAINS(refusal(marshalled("(1..80).inject([]) { |a, _| [a, a] }")), "repeats shared");
  CHECK_CONTAINS(refusal(marshalled("(1..200).inject([]) { |a, _| [a] }")), "nested too deeply");
  CHECK_CONTAINS(refusal("\x04\x08[\x04\xff\xff\xff\x7f"s), "byte 8 has length 2147483647");
  CHECK_CONTAINS(refusal("\x04\x08@\x07"s), "byte 2 is to no earlier value");
  const std::string start = R"({"mode":"cpu","missed_samples":0,"frames":{"8":{"name":"f"}},)";
  CHECK_CONTAINS(refusal(start + R"("raw":[1,null,1]})"), "raw[1] is not a frame's id");
  CHECK_CONTAINS(refusal(start + R"("raw":[1,8,-1]})"), "raw[2] is negative");
  CHECK_CONTAINS(refusal(start + R"("raw":[1,8,1,2,8,8]})"), "raw[3] starts a stack");
  CHECK_CONTAINS(refusal(start + R"("raw":[]})"), "frames.8 has no \"samples\"");
}

}  // namespace
}  // namespace biopsy::test
