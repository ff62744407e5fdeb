#pragma once

#include <memory>
#include <optional>

#include "heap/heap.h"
#include "heap/queries/generations.h"
#include "report/report.h"

namespace biopsy {

class HeapGenerationsReport : public Report {
 public:
  // Without `choice`, the histogram alone. `rows` never cuts the histogram.
  HeapGenerationsReport(std::shared_ptr<const Heap> heap, std::vector<GenerationRow> generations,
                        std::optional<GenerationChoice> choice, std::optional<size_t> rows)
      : heap_(std::move(heap)),
        generations_(std::move(generations)),
        choice_(choice),
        rows_(rows) {}

  Document document() const override;
  void write_json(JsonWriter& json) const override;

 private:
  std::shared_ptr<const Heap> heap_;
  std::vector<GenerationRow> generations_;
  std::optional<GenerationChoice> choice_;
  std::optional<size_t> rows_;
};

}  // namespace biopsy
