#pragma once

#include <optional>
#include <vector>

#include "heap/leaks/leaks.h"
#include "heap/queries/resident_size.h"
#include "report/report.h"

namespace biopsy {

struct LeakHunt {
  std::vector<LeakSuspect> suspects;
  std::vector<LeakSuspect> slowing;      // without a suspect: what uneven dumps may have hidden
  std::vector<Tally> reachable;          // in each snapshot
  std::optional<Duration> elapsed;       // from the first to the last; dumps do not record it
  std::optional<ResidentSize> resident;  // of a process without a suspect
  bool records_sites = false;            // whether the runtime can
  uint64_t skipped_lines = 0;
  bool has_unseen_workers = false;  // of a process without a suspect
};

class HeapLeaksReport : public Report {
 public:
  HeapLeaksReport(LeakHunt hunt, std::optional<size_t> rows, bool fails_on_leak)
      : hunt_(std::move(hunt)), rows_(rows), fails_on_leak_(fails_on_leak) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  bool found_failure() const override { return fails_on_leak_ && !hunt_.suspects.empty(); }

 private:
  Paragraph verdict() const;
  Paragraph details(const LeakSuspect& suspect) const;
  std::optional<double> per_second(uint64_t growth) const;

  LeakHunt hunt_;
  std::optional<size_t> rows_;
  bool fails_on_leak_;
};

}  // namespace biopsy
