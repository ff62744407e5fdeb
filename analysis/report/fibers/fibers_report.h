#pragma once

#include <optional>

#include "fibers/groups.h"
#include "report/report.h"

namespace biopsy {

class FibersReport : public Report {
 public:
  struct View {
    FiberSelection selection;
    std::optional<uint64_t> most_rows;  // of the table's groups, and of JSON's list of fibers
    bool fails_on_stuck = false;
    bool all_frames = false;  // or else runs of library frames are folded
  };

  FibersReport(FiberSnapshot snapshot, const View& view);
  FibersReport(const FibersReport&) = delete;

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  bool found_failure() const override;

  const FiberSnapshot& snapshot() const { return snapshot_; }
  const std::vector<FiberGroup>& groups() const { return groups_; }
  // A heading, and a line for each of the first few rows of them. Empty if there is none.
  const Paragraph& long_waits() const { return long_waits_text_; }

 private:
  FiberSnapshot snapshot_;
  View view_;
  std::vector<Paragraph> cycles_;
  std::vector<FiberGroup> long_waits_;
  Paragraph long_waits_text_;
  Document serving_;
  std::vector<FiberGroup> groups_;
  uint64_t most_rows_;
};

}  // namespace biopsy
