#include "runtime/heap_reader.h"

#include <fmt/core.h>

#include "base/budget/budget.h"
#include "heap/dump_format/dump_writer.h"

namespace biopsy {
namespace {

const HeapReader& checked_reader(const Runtime& runtime, const Target& target,
                                 const DumpOptions& options) {
  const auto& reader = runtime.require<HeapReader>(target);
  if (reader.runs_code_for_heap() && !target.is_live()) {
    throw Error(fmt::format("cannot read the heap of {}: only a running {} can list its objects.",
                            target.name(), runtime.name()),
                "Use -p PID on a live process. `fibers` does work on this core.");
  }
  if (options.in_place && !target.is_live()) {
    throw UsageError("--in-place is for a process: a core is read as it is.", "Leave it out.");
  }
  return reader;
}

}  // namespace

// No hashes: a whole string needs none, and a short secret can be found from one.
DumpResult HeapReader::save_heap(Target& target, const DumpOptions& options, Contents contents,
                                 Sink& out, Monitor& monitor) const {
  const HeapColumns columns{.edge_notes = true,
                            .text_bytes = contents == Contents::kWhole ? kWholeStrings : 0};
  const TakenHeap taken = read_heap(target, options, columns, monitor);
  write_heap_dump(*taken.heap, out, monitor);
  return {taken.pause, taken.heap->graph().object_count()};
}

TakenHeap take_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                    const HeapColumns& columns, Monitor& monitor) try {
  return checked_reader(runtime, target, options).read_heap(target, options, columns, monitor);
} catch (const OverBudget& refusal) {  // all is freed, so a command may go on without the heap
  throw Unsafe(refusal.error().what(), refusal.error().next_step());
}

DumpResult save_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                     Contents contents, Sink& out, Monitor& monitor) {
  return checked_reader(runtime, target, options)
      .save_heap(target, options, contents, out, monitor);
}

}  // namespace biopsy
