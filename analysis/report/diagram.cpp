#include "report/diagram.h"

#include <fmt/core.h>

#include "base/text.h"
#include "report/escape.h"

namespace biopsy {
namespace {

using Look = Diagram::Look;
using Stroke = Diagram::Stroke;

// Mermaid reads HTML, Markdown, icons and formulas inside a label, so nearly all punctuation
// becomes a character code.
std::string mermaid_label(const std::vector<std::string>& lines) {
  std::string label = "\"";
  for (const std::string& line : lines) {
    if (&line != lines.data()) label += "<br>";
    for (const char c : printable(line)) {
      const auto byte = static_cast<unsigned char>(c);
      const bool is_safe = byte >= 0x80 || std::isalnum(byte) != 0 ||
                           std::string_view(" ,./").find(c) != std::string_view::npos;
      label += is_safe ? std::string(1, c) : fmt::format("#{};", static_cast<int>(byte));
    }
  }
  return label + '"';
}

}  // namespace

void write_dot(const Diagram& diagram, Sink& out) {
  out.write("digraph heap {\n  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n");
  out.write("  edge [fontname=\"sans-serif\", fontsize=9];\n");
  for (size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    const char* look = box.look == Look::kFocus  ? ", style=filled, fillcolor=\"#ffe08a\""
                       : box.look == Look::kRoot ? ", shape=ellipse"
                                                 : "";
    out.write(fmt::format("  n{} [label={}{}];\n", i, dot_label(box.lines), look));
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
