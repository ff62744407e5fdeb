#pragma once

#include <optional>
#include <vector>

#include "findings/leak_hunt.h"
#include "report/report.h"

namespace biopsy {

class HeapLeaksReport : public Report {
 public:
  HeapLeaksReport(LeakHunt hunt, std::optional<size_t> rows, bool fails_on_leak)
      : hunt_(std::move(hunt)), rows_(rows), fails_on_leak_(fails_on_leak) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  bool found_failure() const override { return fails_on_leak_ && !hunt_.suspects.empty(); }

 private:
  Paragraph verdict() const;
  Document opening() const;
  Paragraph details(const LeakSuspect& suspect) const;
  std::optional<double> per_second(uint64_t growth) const;

  LeakHunt hunt_;
  std::optional<size_t> rows_;
  bool fails_on_leak_;
};

}  // namespace biopsy
