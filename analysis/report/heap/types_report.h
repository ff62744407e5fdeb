#pragma once

#include <optional>

#include "heap/queries/summary.h"
#include "report/report.h"

namespace biopsy {

class HeapTypesReport : public Report {
 public:
  // Without `rows`, the table is cut to a screenful and the JSON list is whole.
  HeapTypesReport(std::vector<NamedTallies> types, uint64_t skipped_lines,
                  std::optional<size_t> rows)
      : types_(std::move(types)), skipped_lines_(skipped_lines), rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  std::span<const NamedTallies> shown(size_t usual_rows) const;

  std::vector<NamedTallies> types_;
  uint64_t skipped_lines_;
  std::optional<size_t> rows_;
};

}  // namespace biopsy
