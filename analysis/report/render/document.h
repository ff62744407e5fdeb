#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace biopsy {

// What a report says to a person, before it is text or Markdown. Strings go in raw: escaping is the
// renderer's job.

enum class Style : uint8_t { kPlain, kStrong, kFaint, kAlarm };

struct Line {
  Line() = default;
  Line(std::string raw, Style how = Style::kPlain) : text(std::move(raw)), style(how) {}
  Line(const char* raw) : text(raw) {}

  std::string text;
  Style style = Style::kPlain;
};

struct Cell {
  Cell() = default;
  Cell(std::string text, Style style = Style::kPlain) : lines{Line(std::move(text), style)} {}
  Cell(const char* text) : lines{Line(text)} {}
  Cell(std::vector<Line> several) : lines(std::move(several)) {}

  std::vector<Line> lines;
};

struct Column {
  enum class Align : uint8_t { kLeft, kRight };

  std::string title;
  Align align = Align::kLeft;
};

struct Table {
  // Rows too wide for a terminal are laid out as records: each cell under the one before, after
  // its column's title. Markdown is a table either way.
  enum class Layout : uint8_t { kColumns, kRecords };

  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  Layout layout = Layout::kColumns;
};

struct Heading {
  std::string text;
};

struct Paragraph {
  std::vector<Line> lines;
};

using Block = std::variant<Heading, Paragraph, Table>;
using Document = std::vector<Block>;

}  // namespace biopsy
