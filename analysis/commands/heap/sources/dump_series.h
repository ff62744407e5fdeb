#pragma once

#include <memory>
#include <optional>
#include <string>

#include "commands/cli/invocation.h"
#include "heap/heap.h"

namespace biopsy {

// Loads the dumps that a command's operands name, in order to compare them.
class DumpSeries {
 public:
  // Throws a UsageError if they cannot all be read.
  DumpSeries(Invocation& invocation, const HeapColumns& columns);

  // Throws for a heap of another runtime than the first one's.
  std::shared_ptr<Heap> load(const std::string& dump);

 private:
  Invocation& invocation_;
  HeapColumns columns_;
  std::optional<std::string> runtime_;
};

}  // namespace biopsy
