#pragma once

#include <string>

#include "base/duration.h"
#include "report/report.h"

namespace biopsy {

struct WrittenDump {
  std::string file;
  uint64_t objects = 0;
  uint64_t bytes = 0;
  Duration pause{};
  std::string method;  // "copy", "in-place" or "core"
};

class HeapDumpReport : public Report {
 public:
  explicit HeapDumpReport(WrittenDump dump) : dump_(std::move(dump)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  WrittenDump dump_;
};

}  // namespace biopsy
