#pragma once

#include <memory>
#include <optional>

#include "heap/heap.h"
#include "heap/queries/summary.h"
#include "report/heap/exports/exports.h"
#include "report/report.h"

namespace biopsy {

class HeapSummaryReport : public Report {
 public:
  static constexpr size_t kDefaultRows = 10;

  struct Request {
    // Without it, tables have kDefaultRows and the JSON lists of types are whole.
    std::optional<size_t> rows;
    NodeId root = kNoNode;
    DrawingOptions drawing;
  };

  HeapSummaryReport(std::shared_ptr<Heap> heap, const Request& request, Monitor& monitor);

  Document document() const override;
  void write_json(JsonWriter& json) const override;
  void write_export(Format format, Sink& out) const override;

 private:
  void summarize_garbage(size_t rows, Monitor& monitor);

  std::shared_ptr<Heap> heap_;
  Request request_;
  std::optional<DominatorTree> tree_with_garbage_;  // for a root that the heap's own tree lacks
  const DominatorTree* tree_;
  HeapSummary summary_;
  std::vector<std::string> names_;  // of the top retainers
};

}  // namespace biopsy
