#pragma once

#include "heap/queries/search.h"
#include "report/heap/objects.h"
#include "report/report.h"

namespace biopsy {

class HeapFindReport : public Report {
 public:
  // Without `rows`, the table has kDefaultRows and the JSON list is whole.
  HeapFindReport(HeapObjects heap, ObjectQuery query, Matches matches, std::optional<size_t> rows)
      : heap_(std::move(heap)),
        query_(std::move(query)),
        matches_(std::move(matches)),
        rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  static constexpr size_t kDefaultRows = 20;

  uint64_t total_bytes() const;
  Paragraph caveats() const;

  HeapObjects heap_;
  ObjectQuery query_;
  Matches matches_;
  std::optional<size_t> rows_;
};

}  // namespace biopsy
