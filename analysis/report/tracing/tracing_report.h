#pragma once

#include "base/tracing.h"
#include "report/heap/dump_report.h"

namespace biopsy {

// The state of a runtime's tracing, after `tracing on`, `off` or `status`.
class TracingReport : public Report {
 public:
  enum class Occasion : uint8_t { kOn, kOff, kStatus };

  struct Subject {
    std::string name;       // "process 4211"
    std::string selection;  // what names it on a command line: " -p 4211", or nothing
  };

  TracingReport(Occasion occasion, Subject subject, TracingStatus status,
                std::optional<WrittenDump> dump = std::nullopt)
      : occasion_(occasion),
        subject_(std::move(subject)),
        status_(std::move(status)),
        dump_(std::move(dump)) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  void describe_on(std::vector<Line>& lines) const;
  void describe_off(std::vector<Line>& lines) const;

  Occasion occasion_;
  Subject subject_;
  TracingStatus status_;
  std::optional<WrittenDump> dump_;
};

}  // namespace biopsy
