#pragma once

#include <memory>
#include <optional>
#include <string>

#include "commands/cli/invocation.h"
#include "commands/cli/workspace.h"
#include "heap/heap.h"

namespace biopsy {

// A heap command's `own` options, then those that stand in for a SOURCE: -p, --core, --last.
std::vector<Option> heap_source_options(std::vector<Option> own = {});

// Command::instead_of_children, for a command that takes an ADDRESS.
inline constexpr std::string_view kFindInCluster =
    "`heap find --children` lists each process's objects; then name one process with -p.";

// The heap that a SOURCE operand names, with at least `columns`. Every heap command loads through
// here. `source` is a path, "-" for standard input, or nothing where the operand was left out,
// and then it is the heap of -p, --core or --last, of `heap explore`, or of the debugger's target.
std::shared_ptr<Heap> load_heap(Invocation& invocation, const std::optional<std::string>& source,
                                const HeapColumns& columns);

// kSearchable keeps strings whole where the source cannot be read again for the rest of them.
enum class Strings : bool { kPrefixes, kSearchable };

// load_heap(), and where the heap came from.
LoadedHeap load_source(Invocation& invocation, const std::optional<std::string>& source,
                       const HeapColumns& columns, Strings strings);

struct LoadedObject {
  std::shared_ptr<Heap> heap;
  NodeId node = kNoNode;
};

// What the operands "[SOURCE] ADDRESS" name.
LoadedObject load_object(Invocation& invocation, const HeapColumns& columns);

// Throws for a heap whose runtime never records where and when it allocated.
void require_allocation_records(const Heap& heap);

// The SOURCE of a command whose operands are "[SOURCE]" and then `later_operands` others.
std::optional<std::string> source_operand(const Invocation& invocation, size_t later_operands = 0);

}  // namespace biopsy
