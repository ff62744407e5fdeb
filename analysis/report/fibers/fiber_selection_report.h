#pragma once

#include <string>
#include <utility>

#include "report/report.h"

namespace biopsy {

// Which fiber a debugger shows; none for a null id.
class FiberSelectionReport : public Report {
 public:
  FiberSelectionReport(Address id, std::string label) : id_(id), label_(std::move(label)) {}

  Document document() const override {
    if (!id_) return {Paragraph{{"The debugger shows the program's own stacks again."}}};
    return {Paragraph{{"The debugger shows fiber " + label_ + ", until the program resumes."}}};
  }
  void write_json(JsonWriter& json) const override { json.field_or_null("selected", id_); }

 private:
  Address id_;
  std::string label_;
};

}  // namespace biopsy
