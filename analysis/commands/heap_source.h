#pragma once

#include <memory>
#include <optional>
#include <string>

#include "commands/invocation.h"
#include "heap/heap.h"

namespace biopsy {

// A heap command's `own` options, then those that stand in for a SOURCE: -p and --last.
std::vector<Option> heap_source_options(std::vector<Option> own = {});

// The heap that a SOURCE operand names, with at least `columns`. Every heap command loads through
// here. `source` is a path, "-" for standard input, or nothing where the operand was left out.
std::shared_ptr<Heap> load_heap(Invocation& invocation, const std::optional<std::string>& source,
                                const HeapColumns& columns);

// The SOURCE of a command whose operands are "[SOURCE]" and then `later_operands` others.
std::optional<std::string> source_operand(const Invocation& invocation, size_t later_operands = 0);

}  // namespace biopsy
