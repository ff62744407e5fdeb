#include "commands/heap/sources/dump_series.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "commands/heap/sources/heap_source.h"

namespace biopsy {

DumpSeries::DumpSeries(Invocation& invocation, const HeapColumns& columns)
    : invocation_(invocation), columns_(columns) {
  if (std::ranges::count(invocation.arguments().operands(), "-") > 1) {
    throw UsageError("standard input can be only one of the dumps.", "Name files for the others.");
  }
}

std::shared_ptr<Heap> DumpSeries::load(const std::string& dump) {
  std::shared_ptr<Heap> heap = load_heap(invocation_, dump, columns_);
  const std::string& runtime = heap->origin().runtime;
  if (!runtime_) runtime_ = runtime;
  if (runtime != *runtime_) {
    throw Error(fmt::format("cannot compare {}, a {} heap, with {}, a {} heap.",
                            invocation_.arguments().operands().front(), *runtime_, dump, runtime),
                "Name dumps of one process.");
  }
  return heap;
}

}  // namespace biopsy
