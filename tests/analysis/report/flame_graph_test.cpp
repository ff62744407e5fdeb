#include "report/flames/flame_graph.h"

#include <doctest/doctest.h>

#include "support/environment.h"

namespace biopsy::test {
namespace {

std::string svg_of(const FlameGraph& graph) {
  StringSink out;
  write_flame_svg(graph, out);
  return out.text();
}

TEST_CASE("a wide tree keeps its small leaves as one box") {
  FlameGraph graph{.unit = "sample", .boxes = {{0, 400'000, "all"}, {1, 200'000, "main"}}};
  graph.boxes.insert(graph.boxes.end(), 100'000, {2, 1, "leaf"});
  graph.boxes.push_back({1, 200'000, "idle"});
  const std::string svg = svg_of(graph);
  CHECK(svg.size() < 20'000);
  CHECK_CONTAINS(svg, "(100,000 more): 100,000 samples, 25.00%");
  CHECK_CONTAINS(svg, R"(data-start="200000" data-weight="200000"><title>idle)");
}

TEST_CASE("a deep tree ends in one box for the rest") {
  FlameGraph graph{.unit = "sample"};
  for (uint32_t depth = 0; depth < 100'000; ++depth) graph.boxes.push_back({depth, 7, "recurse"});
  const std::string svg = svg_of(graph);
  CHECK(svg.size() < 100'000);
  CHECK_CONTAINS(svg, "(1 more): 7 samples, 100.00%");
}

}  // namespace
}  // namespace biopsy::test
