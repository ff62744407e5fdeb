#include "report/markdown.h"

#include <cctype>

#include "base/text.h"

namespace biopsy {
namespace {

bool is_word_character(std::string_view text, size_t index) {
  return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
}

std::string escaped(std::string_view raw) {
  const std::string safe = printable(trim(raw));
  std::string text;
  for (size_t i = 0; i < safe.size(); ++i) {
    const char c = safe[i];
    const bool inside_word = is_word_character(safe, i - 1) && is_word_character(safe, i + 1);
    const bool starts_block = i == 0 && std::string_view("#-+=").find(c) != std::string_view::npos;
    if (c == '<' || c == '>' || c == '&') {
      text += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else if (std::string_view("\\`*[]|~$").find(c) != std::string_view::npos || starts_block ||
               (c == '_' && !inside_word)) {
      text += {'\\', c};
    } else {
      text += c;
    }
  }
  return text;
}

std::string joined(const std::vector<Line>& lines, std::string_view separator) {
  std::vector<std::string> pieces;
  for (const Line& line : lines) {
    const std::string text = escaped(line.text);
    const bool bold =
        (line.style == Style::kStrong || line.style == Style::kAlarm) && !text.empty();
    pieces.push_back(bold ? "**" + text + "**" : text);
  }
  return join(pieces, separator);
}

struct MarkdownRenderer {
  void operator()(const Heading& heading) { out.write("## " + escaped(heading.text) + "\n"); }

  void operator()(const Paragraph& paragraph) { out.write(joined(paragraph.lines, "  \n") + "\n"); }

  void operator()(const Table& table) {
    std::string titles = "|";
    std::string rule = "|";
    for (const Column& column : table.columns) {
      titles += " " + escaped(column.title) + " |";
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
