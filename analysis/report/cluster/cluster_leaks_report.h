#pragma once

#include <optional>
#include <vector>

#include "heap/leaks/leaks.h"
#include "report/report.h"

namespace biopsy {

// The suspects of several processes, added up by holder.
class ClusterLeaksReport : public Report {
 public:
  explicit ClusterLeaksReport(std::optional<size_t> rows) : rows_(rows) {}

  void add(int pid, const std::vector<LeakSuspect>& suspects);

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  struct Sum {
    LeakSuspect suspect;  // with the path that it has in the first process
    std::vector<int> pids;
    Tally tally;  // its growth
  };

  std::vector<Sum> sums_;  // most growth first
  std::optional<size_t> rows_;
};

}  // namespace biopsy
