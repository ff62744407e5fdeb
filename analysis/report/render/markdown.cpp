#include "report/render/markdown.h"

#include "base/text.h"
#include "report/render/escape.h"

namespace biopsy {
namespace {

std::string joined(const std::vector<Line>& lines, std::string_view separator) {
  std::vector<std::string> pieces;
  for (const Line& line : lines) {
    const std::string text = markdown_escaped(line.text);
    const bool bold =
        (line.style == Style::kStrong || line.style == Style::kAlarm) && !text.empty();
    pieces.push_back(bold ? "**" + text + "**" : text);
  }
  return join(pieces, separator);
}

struct MarkdownRenderer {
  void operator()(const Heading& heading) {
    out.write("## " + markdown_escaped(heading.text) + "\n");
  }

  void operator()(const Paragraph& paragraph) { out.write(joined(paragraph.lines, "  \n") + "\n"); }

  void operator()(const Table& table) {
    std::string titles = "|";
    std::string rule = "|";
    for (const Column& column : table.columns) {
      titles += " " + markdown_escaped(column.title) + " |";
      rule += column.align == Column::Align::kRight ? "--:|" : "---|";
    }
    out.write(titles + "\n" + rule + "\n");
    for (const auto& row : table.rows) {
      std::string text = "|";
      for (const Cell& cell : row) text += " " + joined(cell.lines, "<br>") + " |";
      out.write(text + "\n");
    }
  }

  Sink& out;
};

}  // namespace

void write_markdown(const Document& document, Sink& out) {
  MarkdownRenderer renderer{out};
  for (const Block& block : document) {
    if (&block != document.data()) out.write("\n");
    std::visit(renderer, block);
  }
}

}  // namespace biopsy
