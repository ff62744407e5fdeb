#include <doctest/doctest.h>

#include "foreign_files.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

using namespace std::string_literals;

std::string marshalled(const std::string& statements) {
  const Outcome outcome =
      run({"python3", "-c",
           statements + "\nimport marshal, sys; marshal.dump(value, sys.stdout.buffer)"});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return outcome.out;
}

std::string name_of(const Json& function) {
  const std::string& name = function["name"].text();
  if (name == "<built-in method gc.collect>") return kCollectorFrame.function;
  return name == "__init__" ? name + ":" + std::to_string(function["line"].integer()) : name;
}

TEST_CASE("Python's profiles give the figures of pstats, in each version of marshal") {
  const ForeignFiles& files = cprofile_files();
  REQUIRE(files.report.items().size() == 6);
  for (const Json& report : files.report.items()) {
    CAPTURE(report["name"].text());
    const Recording recording = files.read(report["name"].text());
    CHECK(recording.method == Recording::Method::kExact);
    const CallGraph& graph = recording.graph.value();
    CHECK(graph.functions.size() == report["functions"].items().size());
    CHECK(graph.total() == doctest::Approx(report["seconds"].number() * 1e9));
    for (const Json& expected : report["functions"].items()) {
      CAPTURE(expected["name"].text());
      const CallGraph::Function function = function_in(graph, name_of(expected));
      CHECK(function.calls.value() == expected["calls"].number());
      CHECK(function.self == doctest::Approx(expected["self"].number() * 1e9));
      if (expected["file"].text() != files.script) continue;
      CHECK(function.total == doctest::Approx(expected["total"].number() * 1e9));
      CHECK(function.frame.file == files.script);
      CHECK(function.frame.line == expected["line"].integer());
    }
    const std::string apple = "__init__:" + std::to_string(line_of(files.script, "the apple's"));
    CHECK(call_in(graph, "naïve", apple).calls.value() == 3);
    CHECK(call_in(graph, "fibonacci", "fibonacci").calls.value() == 3 * 176);
  }
}

TEST_CASE("a built-in function has no file") {
  const Frame frame = function_in(call_graph_of(cprofile_files().read("c.prof")),
                                  "<built-in method builtins.sorted>")
                          .frame;
  CHECK(frame.file.empty());
  CHECK(frame.origin == Frame::Origin::kNative);
}

TEST_CASE("code, cycles and repeats in a Python profile are refused") {
  const std::string entry = "value = {('a.py', 1, 'f'): a}";
  CHECK_CONTAINS(refusal(marshalled("a = compile('1', '', 'eval')\n" + entry)),
                 "a Python code object at byte");
  CHECK_CONTAINS(refusal(marshalled("a = []; a.append(a)\n" + entry)), "a value that contains it");
  CHECK_CONTAINS(refusal(marshalled("a = []\nfor _ in range(80): a = [a, a]\n" + entry)),
                 "repeats shared values");
  CHECK_CONTAINS(refusal(marshalled("a = (1, 1, float('nan'), 0, {})\n" + entry)), "is not finite");
  CHECK_CONTAINS(refusal("{)\x03r\x05\0\0\0"s), "byte 3 is to no earlier value");
}

}  // namespace
}  // namespace biopsy::test
