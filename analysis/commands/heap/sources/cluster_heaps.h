#pragma once

#include <functional>
#include <memory>

#include "commands/cluster.h"
#include "heap/heap.h"

// --children for the commands that look at one heap. Only one heap is in memory at a time.
namespace biopsy {

// The result must not hold on to the heap. Its JSON gains "pause_ms".
using ExamineHeap = std::function<ProcessResult(const std::shared_ptr<Heap>&)>;

// `source` is the command's SOURCE operand, which is refused.
Cluster survey_heaps(Invocation& invocation, const std::optional<std::string>& source,
                     const HeapColumns& columns, const ExamineHeap& examine);

// A ProcessResult::write_json that outlives the report, and so its heap.
std::function<void(JsonWriter&)> detached_json(const Invocation& invocation, const Report& report);

// For `heap summary` and `heap types`.
std::unique_ptr<Report> survey_types(Invocation& invocation);

}  // namespace biopsy
