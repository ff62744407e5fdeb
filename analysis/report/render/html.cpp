#include "report/render/html.h"

#include <algorithm>

#include "base/text.h"
#include "report/render/escape.h"

namespace biopsy {
namespace {

std::string html_of(const Line& line) {
  std::string text = xml_escaped(line.text);
  if (line.style == Style::kPlain) return text;
  const std::string name = line.style == Style::kStrong  ? "strong"
                           : line.style == Style::kFaint ? "faint"
                                                         : "alarm";
  return "<span class=\"" + name + "\">" + text + "</span>";
}

std::string html_of(const std::vector<Line>& lines) {
  std::vector<std::string> pieces;
  pieces.reserve(lines.size());
  for (const Line& line : lines) pieces.push_back(html_of(line));
  return join(pieces, "<br>");
}

std::string cell_of(const std::string& tag, const Column& column, const std::string& html) {
  const bool is_right = column.align == Column::Align::kRight;
  return "<" + tag + (is_right ? " class=\"right\">" : ">") + html + "</" + tag + ">";
}

struct HtmlRenderer {
  void operator()(const Heading& heading) {
    out.write("<h3>" + xml_escaped(heading.text) + "</h3>\n");
  }

  void operator()(const Paragraph& paragraph) {
    out.write("<p>" + html_of(paragraph.lines) + "</p>\n");
  }

  void operator()(const Table& table) {
    if (table.layout == Table::Layout::kRecords) return write_records(table);
    out.write("<table><tr>");
    for (const Column& column : table.columns) {
      out.write(cell_of("th", column, xml_escaped(column.title)));
    }
    for (const std::vector<Cell>& row : table.rows) {
      out.write("</tr>\n<tr>");
      for (size_t i = 0; i < std::min(row.size(), table.columns.size()); ++i) {
        out.write(cell_of("td", table.columns[i], html_of(row[i].lines)));
      }
    }
    out.write("</tr></table>\n");
  }

  void write_records(const Table& table) {
    for (const std::vector<Cell>& row : table.rows) {
      out.write("<dl class=\"record\">");
      for (size_t i = 0; i < std::min(row.size(), table.columns.size()); ++i) {
        out.write("<dt>" + xml_escaped(table.columns[i].title) + "</dt><dd>" +
                  html_of(row[i].lines) + "</dd>");
      }
      out.write("</dl>\n");
    }
  }

  Sink& out;
};

}  // namespace

void write_html(const Document& document, Sink& out) {
  HtmlRenderer renderer{out};
  for (const Block& block : document) std::visit(renderer, block);
}

}  // namespace biopsy
