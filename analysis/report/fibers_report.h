#pragma once

#include <optional>

#include "fibers/groups.h"
#include "report/report.h"

namespace biopsy {

class FibersReport : public Report {
 public:
  // `most_rows` cuts the table's groups, and JSON's list of fibers.
  FibersReport(FiberSnapshot snapshot, std::optional<uint64_t> most_rows);
  FibersReport(const FibersReport&) = delete;

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  FiberSnapshot snapshot_;
  std::vector<FiberGroup> groups_;
  uint64_t most_rows_;
};

}  // namespace biopsy
