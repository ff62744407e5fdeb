#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/numbers.h"
#include "report/render/document.h"

// How a list is cut to the rows that are shown.
namespace biopsy {

template <typename Row>
std::span<const Row> first(const std::vector<Row>& rows, size_t count) {
  return std::span(rows).first(std::min(count, rows.size()));
}

// "… 1,200 more"
inline Cell more_cell(size_t count) {
  return {"… " + format_count(count) + " more", Style::kFaint};
}

// A row that has only that, in this column.
inline std::vector<Cell> more_row(const Table& table, size_t column, size_t count) {
  std::vector<Cell> row(table.columns.size());
  row[column] = more_cell(count);
  return row;
}

}  // namespace biopsy
