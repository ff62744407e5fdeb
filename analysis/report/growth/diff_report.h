#pragma once

#include <optional>

#include "heap/diff/diff.h"
#include "report/report.h"

namespace biopsy {

class HeapDiffReport : public Report {
 public:
  struct Context {
    bool has_third_dump = false;
    uint64_t skipped_lines = 0;
    std::optional<size_t> rows;
    std::optional<std::string> records_file;
  };

  HeapDiffReport(HeapDiff diff, Context context)
      : diff_(std::move(diff)), context_(std::move(context)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  Paragraph totals() const;
  Table table() const;

  HeapDiff diff_;
  Context context_;
};

}  // namespace biopsy
