#pragma once

#include "findings/inspected_value.h"
#include "report/report.h"

namespace biopsy {

class InspectReport : public Report {
 public:
  explicit InspectReport(InspectedValue found) : found_(std::move(found)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  InspectedValue found_;
};

}  // namespace biopsy
