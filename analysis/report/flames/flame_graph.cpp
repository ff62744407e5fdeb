#include "report/flames/flame_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/duration.h"
#include "base/numbers.h"
#include "base/text.h"
#include "heap/graph/hash.h"
#include "profile/formats/writers.h"
#include "report/render/escape.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

using Box = FlameGraph::Box;

constexpr std::string_view kScript =
#include "flame_graph.js.inc"
    ;
constexpr std::string_view kStyle =
#include "flame_graph.css.inc"
    ;

constexpr size_t kMostBoxes = 5000;  // besides the merged ones
constexpr uint32_t kMostDepth = 256;
constexpr size_t kMostCharacters = 200;
constexpr size_t kRowHeight = 20;
constexpr size_t kLineHeight = 17;
constexpr size_t kMostGroupsInLegend = 10;

// The weight that a box must exceed to be drawn. No box outweighs its parent, so these form a tree.
uint64_t weight_to_exceed(const std::vector<Box>& boxes) {
  std::vector<uint64_t> weights;
  for (const Box& box : boxes) {
    if (box.depth < kMostDepth) weights.push_back(box.weight);
  }
  if (weights.size() <= kMostBoxes) return 0;
  std::nth_element(weights.begin(), weights.begin() + kMostBoxes, weights.end(), std::greater<>());
  return weights[kMostBoxes];
}

std::string colour_of(const std::string& group) {
  if (group.empty()) return "#d5d7db";
  const uint64_t hash = hash_bytes(group);
  return fmt::format("hsl({},70%,{}%)", hash % 360, 72 + hash / 360 % 12);
}

std::string amount_of(uint64_t weight, const std::string& unit) {
  if (unit == "nanosecond") return format_duration(Duration(weight));
  return unit == "byte" ? format_bytes(weight) : format_count(weight, unit);
}

std::string spaced(const std::string& first, const std::string& second) {
  return second.empty() ? first : first + " " + second;
}

std::string text_of(const Box& box) {
  return xml_escaped(spaced(shorten(spaced(box.name, box.detail), kMostCharacters), box.id));
}

// Each box is an <svg> of its own, which clips its text at any width without a script.
void write_boxes(const std::vector<Box>& boxes, const std::string& unit, Sink& out) {
  const auto percent = [&](uint64_t weight) {
    return 100 * static_cast<double>(weight) / std::max<double>(boxes.front().weight, 1);
  };
  std::vector<uint64_t> next_start{0};  // by depth
  for (const Box& box : boxes) {
    const uint64_t start = next_start[box.depth];
    next_start.resize(box.depth + 1);
    next_start.back() += box.weight;
    next_start.push_back(start);
    const std::string amount = xml_escaped(amount_of(box.weight, unit));
    const double width = box.depth == 0 ? 100 : percent(box.weight);
    out.write(fmt::format(
        R"(<svg class="box" x="{0:.4f}%" y="{1}" width="{2:.4f}%" height="{3}" data-start="{4}" )"
        R"(data-weight="{5}"><title>{6}: {7}, {2:.2f}%{9}</title>)"
        R"(<rect width="100%" height="100%" fill="{8}"/>)"
        R"(<text x="4" y="14"><tspan>{6}</tspan> · {7}</text></svg>)"
        "\n",
        percent(start), box.depth * kRowHeight, width, kRowHeight, start, box.weight, text_of(box),
        amount, box.colour.empty() ? colour_of(box.group) : box.colour,
        box.more.empty() ? "" : " · " + xml_escaped(box.more)));
  }
}

std::string legend_of(const FlameGraph& graph, const std::vector<Box>& boxes) {
  std::map<std::string, uint64_t> widest;
  for (const Box& box : boxes) {
    if (!box.group.empty()) widest[box.group] = std::max(widest[box.group], box.weight);
  }
  std::vector<std::pair<std::string, uint64_t>> groups(widest.begin(), widest.end());
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second; });
  std::vector<FlameGraph::Key> keys;
  for (const auto& [group, weight] : first(groups, kMostGroupsInLegend)) {
    keys.push_back({shorten(group, 40), colour_of(group)});
  }
  keys.insert(keys.end(), graph.keys.begin(), graph.keys.end());
  if (!graph.grey.empty()) keys.push_back({graph.grey, colour_of("")});

  std::string legend;
  for (const auto& [label, colour] : keys) {
    legend +=
        fmt::format(R"(<span><i style="background:{}"></i>{}</span>)", colour, xml_escaped(label));
  }
  return legend;
}

}  // namespace

std::vector<Box> bounded_boxes(const FlameGraph& graph) {
  struct Merged {
    uint64_t boxes = 0;
    uint64_t weight = 0;
  };
  std::vector<Box> kept;
  std::vector<Merged> open;  // what was merged under each kept ancestor
  const auto close_down_to = [&](size_t depth) {
    for (; open.size() > depth; open.pop_back()) {
      if (open.back().weight == 0) continue;
      kept.push_back({static_cast<uint32_t>(open.size()), open.back().weight,
                      fmt::format("({} more)", format_count(open.back().boxes))});
    }
  };
  const uint64_t too_small = weight_to_exceed(graph.boxes);
  for (const Box& box : graph.boxes) {
    if (box.depth > open.size()) continue;  // below a merged box
    close_down_to(box.depth);
    if (box.depth == 0 || (box.weight > too_small && box.depth < kMostDepth)) {
      kept.push_back(box);
      open.emplace_back();
    } else {
      ++open.back().boxes;
      open.back().weight += box.weight;
    }
  }
  close_down_to(0);
  return kept;
}

void write_flame_picture(const FlameGraph& graph, Sink& out) {
  const std::vector<Box> boxes = bounded_boxes(graph);
  uint32_t deepest = 0;
  for (const Box& box : boxes) deepest = std::max(deepest, box.depth);
  // The script fits the head to its wrapped text. Without it, there is room for two lines of each.
  const size_t boxes_top = 130 + 2 * graph.caption.size() * kLineHeight;
  out.write(fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="flame" width="100%" height="{0}" )"
      R"(font-family="sans-serif" font-size="12" data-unit="{1}">)"
      "\n<style><![CDATA[\n{2}]]></style>\n"
      R"(<rect width="100%" height="100%" fill="#fff"/>)"
      R"(<foreignObject x="1%" width="98%" height="{4}">)"
      R"(<div xmlns="http://www.w3.org/1999/xhtml" class="head"><div class="heading">{3}</div>)",
      boxes_top + (deepest + 2) * kRowHeight, xml_escaped(graph.unit), kStyle,
      xml_escaped(graph.title), boxes_top));
  for (const std::string& line : graph.caption) {
    out.write(R"(<div class="caption">)" + xml_escaped(line) + "</div>");
  }
  out.write(fmt::format(
      R"(<div class="legend">{}</div><div class="controls">)"
      R"html(<input type="search" placeholder="Search (press /)" aria-label="Search"/>)html"
      R"(<button type="button">Reset zoom</button><span class="matches"></span></div>)"
      R"(<div class="status" role="status">Click a box to zoom in, and one above it or Esc to zoom out. )"
      R"(Or Tab to the graph, move with the arrow keys, and zoom with Enter.</div>)"
      R"(</div></foreignObject><svg class="boxes" x="1%" y="{}" width="98%">)"
      "\n",
      legend_of(graph, boxes), boxes_top));
  write_boxes(boxes, graph.unit, out);
  out.write(fmt::format("</svg>\n<script><![CDATA[\n{}]]></script>\n</svg>\n", kScript));
}

void write_flame_svg(const FlameGraph& graph, Sink& out) {
  out.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
  write_flame_picture(graph, out);
}

void write_flame_html(const FlameGraph& graph, Sink& out) {
  out.write(fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\">\n<title>{}</title>\n<body>\n",
      xml_escaped(graph.title)));
  write_flame_picture(graph, out);
  out.write("</body>\n</html>\n");
}

void write_folded(const FlameGraph& graph, Sink& out) {
  const std::vector<Box>& boxes = graph.boxes;
  std::vector<uint64_t> own_weights;
  std::vector<size_t> ancestors;
  for (const Box& box : boxes) {
    ancestors.resize(box.depth);
    if (box.depth > 0) own_weights[ancestors.back()] -= box.weight;
    ancestors.push_back(own_weights.size());
    own_weights.push_back(box.weight);
  }
  std::vector<std::string> stack;
  for (size_t i = 0; i < boxes.size(); ++i) {
    stack.resize(boxes[i].depth);
    stack.push_back(folded_frame(spaced(boxes[i].name, boxes[i].id)));
    if (own_weights[i] > 0) out.write(fmt::format("{} {}\n", join(stack, ";"), own_weights[i]));
  }
}

void write_flame(const FlameGraph& graph, Format format, Sink& out) {
  if (format == Format::kSvg) return write_flame_svg(graph, out);
  if (format == Format::kHtml) return write_flame_html(graph, out);
  write_folded(graph, out);
}

}  // namespace biopsy
