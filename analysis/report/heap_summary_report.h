#pragma once

#include <optional>

#include "heap/summary.h"
#include "report/report.h"

namespace biopsy {

class HeapSummaryReport : public Report {
 public:
  static constexpr size_t kDefaultRows = 10;

  // Without `rows`, tables have kDefaultRows and the JSON lists of types are whole.
  HeapSummaryReport(HeapSummary summary, uint64_t skipped_lines, std::optional<size_t> rows)
      : summary_(std::move(summary)), skipped_lines_(skipped_lines), rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  HeapSummary summary_;
  uint64_t skipped_lines_;
  std::optional<size_t> rows_;
};

}  // namespace biopsy
