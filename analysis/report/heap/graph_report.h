#pragma once

#include "heap/queries/neighbourhood.h"
#include "report/heap/objects.h"
#include "report/report.h"

namespace biopsy {

class HeapGraphReport : public Report {
 public:
  HeapGraphReport(HeapObjects heap, Neighbourhood around)
      : heap_(std::move(heap)), around_(std::move(around)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  HeapObjects heap_;
  Neighbourhood around_;
};

}  // namespace biopsy
