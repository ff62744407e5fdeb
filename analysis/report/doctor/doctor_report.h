#pragma once

#include <optional>
#include <vector>

#include "findings/checkup.h"
#include "report/report.h"

namespace biopsy {

class DoctorReport : public Report {
 public:
  explicit DoctorReport(Checkup checkup) : checkup_(std::move(checkup)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  Checkup checkup_;
};

}  // namespace biopsy
