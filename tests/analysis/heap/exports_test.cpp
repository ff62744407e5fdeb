#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cmath>

#include "base/io/json_writer.h"
#include "support/browser.h"

namespace biopsy::test {
namespace {

constexpr char kAwkwardName[] = "</svg>]]><script>window.ran=1</script>\"'|;&lt;\\N\x1b[31m";
constexpr char kAwkwardShown[] = "</svg>]]><script>window.ran=1</script>\"'|;&lt;\\N\\x1b[31m";

// The roots hold a hash, 0x10, and an array, 0x20. The hash alone holds an object of an awkward
// class, which holds a string; both hold the string 0x50. 0x60 is garbage, and holds 0x70 and 0x50.
std::string shop() {
  return fmt::format(R"({{"type":"ROOT","root":"vm","references":["0x10","0x20","0x8"]}}
{{"address":"0x8","type":"CLASS","name":{0},"memsize":500}}
{{"address":"0x10","type":"HASH","size":2,"references":["0x30","0x50"],"memsize":1000}}
{{"address":"0x20","type":"ARRAY","length":1,"references":["0x50"],"memsize":3000}}
{{"address":"0x30","type":"OBJECT","class":"0x8","references":["0x40"],"memsize":1000}}
{{"address":"0x40","type":"STRING","value":{0},"memsize":3000}}
{{"address":"0x50","type":"STRING","value":"shared","memsize":1500}}
{{"address":"0x60","type":"ARRAY","length":2,"references":["0x70","0x50"],"memsize":60}}
{{"address":"0x70","type":"STRING","value":"lost","memsize":7}}
)",
                     json_quoted(kAwkwardName));
}

std::string exported(const std::string& format, Words more = {}) {
  more.insert(more.begin(), {"heap", "summary", "-", "--format", format});
  const Outcome outcome = biopsy(more, shop());
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return outcome.out;
}

std::string box(const std::string& text) {
  return fmt::format(
      "[...document.querySelectorAll('.box')].find(b => "
      "b.textContent.startsWith('{}')).querySelector('rect')",
      text);
}

TEST_CASE("--root splits what an object reaches into retained and shared") {
  const Json hash = biopsy_json({"heap", "summary", "-", "-r", "0x10"}, shop());
  CHECK(hash["reachable"]["bytes"].integer() == 5000);
  CHECK(hash["by_type"].where("type", "STRING")["bytes"].integer() == 3000);
  CHECK(hash["retained_by_type"].where("type", kAwkwardName)["bytes"].integer() == 4000);
  CHECK(hash["top_retainers"].items().size() == 3);
  CHECK(hash["shared_by_type"].where("type", "STRING")["bytes"].integer() == 1500);
  CHECK(hash["root"]["reachable"].flag());
  CHECK_CONTAINS(exported("text", {"-r", "0x10"}), "also kept alive by others");

  const Json garbage = biopsy_json({"heap", "summary", "-", "-r", "0x60"}, shop());
  CHECK_FALSE(garbage["root"]["reachable"].flag());
  CHECK(garbage["root"]["retained_bytes"].integer() == 67);
  CHECK(garbage["shared"]["bytes"].integer() == 1500);
  CHECK(garbage["unreachable"]["bytes"].integer() == 67);

  const Outcome missing = biopsy({"heap", "summary", "-", "-r", "0x18"}, shop());
  CHECK(missing.exit_code == 1);
  CHECK_CONTAINS(missing.err, "starts at 0x18");
}

TEST_CASE("heap types gives each type's count, size and retained size") {
  const Json types = biopsy_json({"heap", "types", "-"}, shop())["types"];
  CHECK(types[0]["type"].text() == "STRING");
  CHECK(types[0]["objects"].integer() == 2);
  CHECK(types[0]["bytes"].integer() == 4500);
  CHECK(types[0]["unreachable_bytes"].integer() == 7);
  CHECK(types.where("type", "HASH")["retained_bytes"].integer() == 5000);
  CHECK(biopsy_json({"heap", "types", "-", "-c", "2"}, shop())["types"].items().size() == 2);
  CHECK_CONTAINS(biopsy({"heap", "types", "-", "-c", "2"}, shop()).out, "… 3 more types");
  CHECK_CONTAINS(biopsy({"heap", "types", "-"}, shop()).out, kAwkwardShown);
}

TEST_CASE("folded stacks give each object's own size, and no name adds a frame") {
  const std::string name = R"(</svg>]]><script>window.ran=1</script>"'|\x3b&lt\x3b\N\x1b[31m)";
  CHECK(
      exported("folded", {"-r", "0x10"}) ==
      fmt::format("HASH 0x10 1000\nHASH 0x10;{0} 0x30 1000\nHASH 0x10;{0} 0x30;STRING 0x40 3000\n",
                  name));
  CHECK_CONTAINS(exported("folded", {"--class-name-only"}), "all;ARRAY 3000\n");
  CHECK_CONTAINS(exported("folded", {"-t", "0.4"}), "all;(smaller) 5000\n");
  CHECK(biopsy({"heap", "summary", "-", "-t", "5"}, shop()).exit_code == 2);
}

TEST_CASE("Graphviz draws the dominator tree, with names as text") {
  const Scratch scratch;
  CHECK_CONTAINS(exported("text", {"--dot", scratch.path("tree.dot")}), "Reachable:");
  const Outcome drawn = run({"dot", "-Tjson", scratch.path("tree.dot")});
  CHECK(drawn.err == "");
  const Json graph = Json::parse(drawn.out);
  CHECK(graph["objects"].items().size() == 7);
  CHECK(graph["edges"].items().size() == 6);
  std::string text;
  for (const Json& node : graph["objects"].items()) {
    for (const Json& step : node["_ldraw_"].items()) {
      if (step.has("text")) text += step["text"].text() + "\n";
    }
  }
  CHECK_CONTAINS(text, std::string(kAwkwardShown) + "\n0x30\n3.9 KiB retained\n");
}

TEST_CASE("the flame graph zooms and searches in a browser") {
  const Scratch scratch;
  exported("text", {"-f", scratch.path("flames.svg"), "-o", scratch.path("flames.html")});
  for (const char* name : {"flames.svg", "flames.html"}) {
    CAPTURE(name);
    Browser browser("file://" + scratch.path(name));
    const auto percent_of_width = [&](const std::string& text) {
      const auto width = [&](const std::string& of) {
        return browser.evaluate(box(of) + ".getBoundingClientRect().width").number();
      };
      return std::lround(100 * width(text) / width("all"));
    };
    const auto text_of = [&](const std::string& selector) {
      return browser.evaluate("document.querySelector('" + selector + "').textContent").text();
    };
    CHECK_CONTAINS(text_of(".caption"), "its width is the memory");
    CHECK(percent_of_width("HASH") == 50);
    CHECK(percent_of_width("ARRAY") == 30);

    browser.click(box("HASH"));
    CHECK(percent_of_width("HASH") == 100);
    CHECK(percent_of_width("STRING \"</svg>") == 60);
    CHECK(percent_of_width("ARRAY") == 0);
    browser.click(box("</svg>"));
    CHECK(text_of(".status") == std::string(kAwkwardShown) + " 0x30: 3.9 KiB, 40.00%");
    browser.click("document.querySelector('button')");
    CHECK(percent_of_width("ARRAY") == 30);

    browser.type("/<SCRIPT>");
    CHECK(text_of(".matches") == "3 boxes match: 4.4 KiB, 45.0% of the whole");
    browser.click(box("ARRAY"));
    browser.press("Escape");
    CHECK(text_of(".matches") == "");
    CHECK(percent_of_width("HASH") == 50);

    CHECK(
        browser.evaluate("!window.ran && document.querySelectorAll('script').length === 1").flag());
    CHECK(browser.errors().empty());
  }
}

TEST_CASE("the loader of Chrome's Memory panel reads a snapshot, and agrees on sizes") {
  Browser devtools("devtools://devtools/bundled/js_app.html");
  // The protocol holds a promise only weakly, so it and the worker are kept from the collector.
  devtools.evaluate(R"(var kept = [];
  function keep(thing) { kept.push(thing); return thing; }
  function load(text) { return keep(loadSnapshot(text)); }
  async function loadSnapshot(text) {
    const HeapSnapshotProxy = (await import('./panels/profiler/profiler.js')).HeapSnapshotProxy ??
        (await import('./models/heap_snapshot/heap_snapshot.js')).HeapSnapshotProxy;
    const problems = [];
    const worker = new HeapSnapshotProxy.HeapSnapshotWorkerProxy((event, data) => {
      if (event === 'BrokenSnapshot') problems.push(data);
    }, console);
    keep(worker);
    const snapshot = await new Promise(async (loaded) => {
      const loader = worker.createLoader(1, loaded);
      await loader.write(text);
      await loader.close();
    });
    const classes = Object.values(await snapshot.aggregatesWithFilter({}));
    return { problems, total: snapshot.totalSize, classes };
  })");
  const Json whole = devtools.evaluate("load(" + json_quoted(exported("heapsnapshot")) + ")");
  CHECK(whole["problems"].items().empty());
  CHECK(whole["total"].integer() == 10'000);
  CHECK(whole["classes"].where("name", "HASH")["maxRet"].integer() == 5000);
  CHECK(whole["classes"].where("name", "ARRAY")["maxRet"].integer() == 3000);
  CHECK(whole["classes"].where("name", "(string)")["self"].integer() == 4500);
  const std::string part = exported("heapsnapshot", {"-r", "0x10"});
  CHECK(devtools.evaluate("load(" + json_quoted(part) + ")")["total"].integer() == 5000);

  const std::string namesakes = R"({"type":"ROOT","root":"vm","references":["0x8","0x10"]}
{"address":"0x8","type":"CLASS","name":"Cart","memsize":500}
{"address":"0x10","type":"CLASS","name":"Cart","memsize":300}
)";
  const Outcome both = biopsy({"heap", "summary", "-", "--format", "heapsnapshot"}, namesakes);
  const Json reloaded = devtools.evaluate("load(" + json_quoted(both.out) + ")");
  CHECK(reloaded["classes"].where("name", "CLASS Cart")["self"].integer() == 800);
}

}  // namespace
}  // namespace biopsy::test
