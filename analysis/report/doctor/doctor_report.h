#pragma once

#include <optional>
#include <vector>

#include "base/finding.h"
#include "report/report.h"

namespace biopsy {

struct Checkup {
  std::vector<Finding> host;

  // The rest is empty without a target.
  std::string target;
  std::string runtime;
  std::string version;
  std::vector<Finding> facts;
  std::vector<Finding> commands;
};

class DoctorReport : public Report {
 public:
  explicit DoctorReport(Checkup checkup) : checkup_(std::move(checkup)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  Checkup checkup_;
};

}  // namespace biopsy
