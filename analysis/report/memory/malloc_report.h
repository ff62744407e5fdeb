#pragma once

#include "findings/malloc_use.h"
#include "report/report.h"

namespace biopsy {

// Whether so much of the process is free inside malloc that this is the finding.
bool is_fragmented(const MallocUse& use);

// "Fragmentation: 215 MiB, 90% of the resident size, is free inside glibc's malloc."
std::string describe_fragmentation(const MallocUse& use);

// What gives the free memory back, and what keeps it from piling up again.
std::vector<std::string> remedies_for(const MallocUse& use);

class MallocReport : public Report {
 public:
  MallocReport(MallocUse use, std::optional<size_t> rows) : use_(std::move(use)), rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  Paragraph verdict() const;

  MallocUse use_;
  std::optional<size_t> rows_;
};

class TrimReport : public Report {
 public:
  explicit TrimReport(Trim trim) : trim_(std::move(trim)) {}

  uint64_t released_bytes() const;
  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  Trim trim_;
};

}  // namespace biopsy
