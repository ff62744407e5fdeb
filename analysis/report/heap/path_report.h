#pragma once

#include "heap/queries/root_path.h"
#include "report/heap/objects.h"
#include "report/report.h"

namespace biopsy {

class HeapPathReport : public Report {
 public:
  // Without `rows`, tables have kDefaultRows and the JSON list of referrers is whole.
  HeapPathReport(HeapObjects heap, RootPath path, std::span<const NodeId> referrers,
                 std::optional<size_t> rows)
      : heap_(std::move(heap)), path_(std::move(path)), referrers_(referrers), rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  static constexpr size_t kDefaultRows = 50;

  NodeId object() const { return path_.objects.front(); }
  const RootSet* known_root() const;
  std::vector<const RootSet*> known_holding_roots() const;
  Via reference_to_step(size_t index) const;
  Table chain_table() const;
  Paragraph verdict() const;
  Table referrer_table() const;

  HeapObjects heap_;
  RootPath path_;
  std::span<const NodeId> referrers_;  // in heap_
  std::optional<size_t> rows_;
};

}  // namespace biopsy
