#include "report/render/diagram.h"

#include <fmt/core.h>

#include "base/text.h"
#include "report/render/escape.h"

namespace biopsy {
namespace {

using Look = Diagram::Look;
using Stroke = Diagram::Stroke;

std::string_view dot_attributes(Look look) {
  constexpr std::string_view kByLook[] = {"", R"(, style=filled, fillcolor="#ffe08a")",
                                          ", shape=ellipse", ", style=dashed"};
  return kByLook[static_cast<size_t>(look)];
}

}  // namespace

void write_dot(const Diagram& diagram, Sink& out) {
  out.write("digraph heap {\n  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n");
  out.write("  edge [fontname=\"sans-serif\", fontsize=9];\n");
  if (diagram.runs_across) out.write("  graph [rankdir=LR];\n");
  if (!diagram.title.empty()) {
    out.write(fmt::format("  graph [labelloc=t, fontname=\"sans-serif\", label={}];\n",
                          dot_label(diagram.title)));
  }
  for (size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    out.write(
        fmt::format("  n{} [label={}{}];\n", i, dot_label(box.lines), dot_attributes(box.look)));
  }
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    std::vector<std::string> attributes;
    if (!arrow.label.empty()) attributes.push_back("label=" + dot_label({arrow.label}));
    if (arrow.stroke == Stroke::kThick) attributes.emplace_back("penwidth=3");
    if (arrow.stroke == Stroke::kDashed) attributes.emplace_back("style=dashed");
    out.write(fmt::format("  n{} -> n{}{};\n", arrow.from, arrow.to,
                          attributes.empty() ? "" : " [" + join(attributes, ", ") + "]"));
  }
  out.write("}\n");
}

void write_mermaid(const Diagram& diagram, Sink& out) {
  out.write("flowchart TD\n");
  for (size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    const std::string label = mermaid_label(box.lines);
    out.write(fmt::format("  n{}{}\n", i,
                          box.look == Look::kRoot ? "([" + label + "])" : "[" + label + "]"));
    if (box.look == Look::kFocus)
      out.write(fmt::format("  style n{} fill:#ffe08a,color:#000\n", i));
  }
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    const char* line = arrow.stroke == Stroke::kThick    ? "==>"
                       : arrow.stroke == Stroke::kDashed ? "-.->"
                                                         : "-->";
    const std::string label = arrow.label.empty() ? "" : "|" + mermaid_label({arrow.label}) + "|";
    out.write(fmt::format("  n{} {}{} n{}\n", arrow.from, line, label, arrow.to));
  }
}

}  // namespace biopsy
