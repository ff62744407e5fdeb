#include "report/render/plain_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace biopsy {
namespace {

using Row = std::vector<Cell>;

size_t width_of(const std::string& raw) {
  return display_width(printable(raw));
}

class TextRenderer {
 public:
  TextRenderer(Colour colour, Sink& out) : colour_(colour), out_(out) {}

  void operator()(const Heading& heading) { emit(styled({heading.text, Style::kStrong})); }

  void operator()(const Paragraph& paragraph) {
    for (const Line& line : paragraph.lines) emit(styled(line));
  }

  void operator()(const Table& table) {
    if (table.layout == Table::Layout::kRecords) return write_records(table);
    Row titles;
    std::vector<size_t> widths;
    for (const Column& column : table.columns) {
      titles.emplace_back(column.title, Style::kFaint);
      widths.push_back(width_of(column.title));
    }
    for (const Row& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i) {
        for (const Line& line : row[i].lines) widths[i] = std::max(widths[i], width_of(line.text));
      }
    }
    write_row(table, widths, titles);
    for (const Row& row : table.rows) write_row(table, widths, row);
  }

 private:
  void write_row(const Table& table, const std::vector<size_t>& widths, const Row& row) {
    size_t height = 0;
    for (const Cell& cell : row) height = std::max(height, cell.lines.size());
    for (size_t level = 0; level < height; ++level) {
      std::string text;
      for (size_t i = 0; i < row.size(); ++i) {
        const Line line = level < row[i].lines.size() ? row[i].lines[level] : Line();
        const std::string padding(widths[i] - width_of(line.text), ' ');
        const bool right = table.columns[i].align == Column::Align::kRight;
        text += "  " + (right ? padding + styled(line) : styled(line) + padding);
      }
      emit(text);
    }
  }

  void write_records(const Table& table) {
    size_t title_width = 0;
    for (const Column& column : table.columns) {
      title_width = std::max(title_width, width_of(column.title));
    }
    for (const Row& row : table.rows) {
      if (&row != table.rows.data()) emit("");
      for (size_t i = 0; i < row.size(); ++i) {
        std::string title = table.columns[i].title;
        for (const Line& line : row[i].lines) {
          title.append(title_width - width_of(title), ' ');
          emit(styled({std::move(title), Style::kFaint}) + "  " + styled(line));
          title = {};
        }
      }
    }
  }

  std::string styled(const Line& line) const {
    std::string text = printable(line.text);
    if (colour_ == Colour::kOff || line.style == Style::kPlain || text.empty()) return text;
    const char* code = line.style == Style::kStrong  ? "1"
                       : line.style == Style::kFaint ? "2"
                                                     : "1;31";
    return fmt::format("\x1b[{}m{}\x1b[0m", code, text);
  }

  void emit(std::string line) {
    line.erase(line.find_last_not_of(' ') + 1);
    out_.write(line += '\n');
  }

  Colour colour_;
  Sink& out_;
};

}  // namespace

void write_text(const Document& document, Colour colour, Sink& out) {
  TextRenderer renderer(colour, out);
  bool needs_gap = false;
  for (const Block& block : document) {
    if (needs_gap) out.write("\n");
    std::visit(renderer, block);
    needs_gap = !std::holds_alternative<Heading>(block);
  }
}

}  // namespace biopsy
