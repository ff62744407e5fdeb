#pragma once

#include "profile/allocations.h"
#include "profile/rewrite.h"
#include "report/report.h"

namespace biopsy {

class HeapTrackReport : public Report {
 public:
  struct View {
    StackCut of_rows;
    StackCut of_exports;
    uint64_t least_bytes = 0;
    std::optional<uint64_t> most_rows;
    std::optional<Allocations::Amount> order;  // by default what is alive, where anything is
  };

  HeapTrackReport(Allocations allocations, const View& view);

  Document document() const override;
  Document markdown_document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  bool knows_liveness() const { return allocations_.liveness_left_out.empty(); }
  uint64_t total(Allocations::Amount amount) const { return rounded(totals_[amount]); }
  std::span<const StackId> shown(size_t usual_rows) const;
  std::vector<Frame> frames_of(StackId site) const;
  std::string package_at(StackId site) const;
  Paragraph summarize() const;
  Document with_table(Table table) const;

  Allocations allocations_;
  View view_;
  Profile by_site_;
  std::vector<double> totals_;
  Allocations::Amount order_;
  std::vector<StackId> sites_;  // of by_site_, the largest first
};

}  // namespace biopsy
