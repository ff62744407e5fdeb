#include <doctest/doctest.h>

#include "foreign_files.h"

namespace biopsy::test {
namespace {

using Stacks = std::map<std::string, double>;

// A root and two nodes. `last` ends the last node, and `rest` the file.
std::string profile_with(const std::string& rest, const std::string& last = R"("parent":1)") {
  return R"js({"startTime":100,"endTime":200,"nodes":[
      {"id":1,"callFrame":{"functionName":"(root)"},"children":[2]},
      {"id":2,"callFrame":{"functionName":"","url":"https://a.test/a%20b.js","lineNumber":0},
       "hitCount":3},
      {"id":3,"callFrame":{"functionName":"(garbage collector)","lineNumber":-1},"hitCount":1,)js" +
         last + "}]," + rest + "}";
}

TEST_CASE("Node's profile is read, also in the older form") {
  const ForeignFiles& files = cpuprofile_files();
  for (const std::string name : {"node.cpuprofile", "head.cpuprofile"}) {
    CAPTURE(name);
    const Recording recording = files.read(name);
    CHECK(recording.samples.value() == files.report["samples"].integer());
    CHECK(recording.profile.duration.count() ==
          doctest::Approx(files.report["microseconds"].number() * 1000));
    const CallGraph graph = call_graph_of(recording);
    const CallGraph::Function spin = function_in(graph, "spin");
    CHECK(spin.self == doctest::Approx(files.report["self"]["spin"].number() * 1000));
    CHECK(spin.frame.file == files.script);
    CHECK(spin.frame.line == line_of(files.script, "where it spins"));
    CHECK_THROWS(function_in(graph, "(root)"));
    for (const std::string state : {"(idle)", "(program)"}) {
      if (!files.report["self"].has(state)) continue;
      const CallGraph::Function function = function_in(graph, state);
      CHECK(function.self == doctest::Approx(files.report["self"][state].number() * 1000));
      CHECK(function.frame.origin == Frame::Origin::kNative);
    }
  }
}

TEST_CASE("a sample lasts until the next one in time") {
  // At 110, 150 and 130.
  CHECK(folded(parsed(profile_with(R"("samples":[2,2,3],"timeDeltas":[10,40,-20])")).profile) ==
        Stacks{{"(anonymous):1", 70'000}, {kCollectorFrame.function, 20'000}});
}

TEST_CASE("without samples, hit counts share out the time") {
  const Recording recording = parsed(profile_with(R"("samples":[])"));
  CHECK(folded(recording.profile) ==
        Stacks{{"(anonymous):1", 75'000}, {kCollectorFrame.function, 25'000}});
  CHECK(function_in(call_graph_of(recording), "(anonymous):1").frame.file ==
        "https://a.test/a%20b.js");
}

TEST_CASE("a damaged cpuprofile is refused with the place") {
  CHECK_CONTAINS(refusal(profile_with(R"("samples":[2,9])")), "samples[1] is not the id of a node");
  CHECK_CONTAINS(refusal(profile_with(R"("samples":[2],"timeDeltas":[])")),
                 "timeDeltas is shorter");
  CHECK_CONTAINS(refusal(profile_with(R"("samples":[2],"timeDeltas":[1e300])")), "timeDeltas[0]");
  CHECK_CONTAINS(refusal(profile_with(R"("samples":[])", R"("parent":3)")),
                 "nodes[2] is its own ancestor");
  CHECK_CONTAINS(refusal(profile_with(R"("samples":[])", R"("children":[2])")),
                 "nodes[2].children[0] gives a node a second parent");
}

}  // namespace
}  // namespace biopsy::test
