#pragma once

#include <span>

#include "fibers/cpu_time/rows.h"
#include "report/report.h"
#include "report/tracing/timeline.h"

namespace biopsy {

// Its name, else its address and where it was spawned.
std::string label_of(const FiberUsage& fiber, std::string_view standard_library);
std::string label_of(const ThreadUsage& thread, Usage::Method method);

// Which fiber took how much of the threads' time.
class UsageReport : public Report {
 public:
  struct View {
    UsageGrouping grouping = UsageGrouping::kByAddress;
    std::optional<uint64_t> most_rows;
  };

  // `timeline` is null unless that export was asked for.
  UsageReport(Usage usage, const View& view, std::unique_ptr<Timeline> timeline);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  bool is_sampled() const { return usage_.method == Usage::Method::kSamples; }
  double percent_of(Duration active) const;
  std::span<const UsageRow> shown(size_t usual_rows) const;
  Paragraph summarize() const;
  Table fiber_table() const;
  Table thread_table() const;

  Usage usage_;
  View view_;
  std::unique_ptr<Timeline> timeline_;
  std::vector<UsageRow> rows_;
  ThreadUsage total_;
};

}  // namespace biopsy
