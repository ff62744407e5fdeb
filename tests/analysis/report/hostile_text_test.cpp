#include <doctest/doctest.h>

#include "report/flames/flame_graph.h"
#include "report/render/diagram.h"
#include "report/render/escape.h"
#include "support/browser.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

const std::string kHostile =
    "\"']; x -> y\\N&lt;]]></title></svg><script>f()</script>\x1b[2J\n\xff";
const std::string kShown = R"("']; x -> y\N&lt;]]></title></svg><script>f()</script>\x1b[2J\n\xff)";

TEST_CASE("a browser shows every string of a flame graph as text") {
  const FlameGraph graph{.title = kHostile,
                         .caption = {kHostile},
                         .unit = kHostile,
                         .boxes = {{.weight = 1, .name = kHostile, .id = kHostile}}};
  const Scratch scratch;
  for (const Format format : {Format::kSvg, Format::kHtml}) {
    StringSink out;
    write_flame(graph, format, out);
    Browser browser("file://" + scratch.write("a." + std::string(name_of(format)), out.text()));
    const auto text_of = [&](const std::string& selector) {
      return browser.evaluate("document.querySelector('" + selector + "').textContent").text();
    };
    CHECK(text_of(".heading") == kShown);
    CHECK(text_of(".caption") == kShown);
    CHECK(text_of(".box title") == kShown + " " + kShown + ": 1 " + kShown + ", 100.00%");
    CHECK(browser.evaluate("document.querySelectorAll('script').length").integer() == 1);
  }
}

TEST_CASE("Graphviz draws every string of a diagram as text") {
  StringSink out;
  write_dot({.boxes = {{{kHostile}}}, .arrows = {{0, 0, kHostile}}, .title = {kHostile}}, out);
  const Json graph = Json::parse(run({"dot", "-Tjson"}, out.text()).out);
  REQUIRE(graph["objects"].items().size() == 1);
  for (const Json* each : {&graph, &graph["objects"][0], &graph["edges"][0]}) {
    CHECK((*each)["_ldraw_"].where("op", "T")["text"].text() == kShown);
  }
}

TEST_CASE("a Mermaid label has no punctuation that Mermaid reads") {
  CHECK(mermaid_label({"a\"]<b>`$$", "fa:fa-x #é\n"}) ==
        R"("a#34;#93;#60;b#62;#96;#36;#36;<br>fa#58;fa#45;x #35;é#92;n")");
}

TEST_CASE("a line of Markdown starts no block and makes no link") {
  CHECK(markdown_escaped("  1. worker") == R"(1\. worker)");
  CHECK(markdown_escaped("12)") == R"(12\))");
  CHECK(markdown_escaped("# a #") == R"(\# a \#)");
  CHECK(markdown_escaped("_a_ https://www.example.com") == R"(\_a\_ https\://www\.example.com)");
  CHECK(markdown_escaped("1.5 s in Cart#add_item, a.rb:3") == "1.5 s in Cart#add_item, a.rb:3");
}

TEST_CASE("a folded stack of any tree has only the separators that it means") {
  StringSink out;
  write_folded({.boxes = {{0, 5, "#"}, {1, 3, "a;b - c.rb\n"}}}, out);
  CHECK(out.text() == "\\x23 2\n\\x23;a\\x3bb \\x2d c.rb\\n 3\n");
}

}  // namespace
}  // namespace biopsy::test
