#include "commands/crystal_heap.h"

#include "crystal/heap/read_heap.h"
#include "heap/heap.h"
#include "target/frozen_target.h"
#include "target/heap_dump.h"

namespace biopsy {
namespace {

// Past this the guardian lets the process go, whatever has become of the command.
constexpr Duration kLongestStopInPlace = std::chrono::seconds(30);

}  // namespace

TakenHeap read_crystal_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                            Monitor& monitor) {
  if (options.collect_first) {
    throw UsageError("--gc is for Ruby: a Crystal heap is only read, and no code runs for that.",
                     "Leave it out. What a collection would free is listed as unreachable.");
  }
  if (options.free_slots_too) {
    throw UsageError("--full is for Ruby: a Crystal dump has no records of free slots.",
                     "Leave it out. `heap summary` gives their total, as slack.");
  }
  GraphBuilder builder(columns);
  crystal::HeapTotals totals;
  const auto read = [&](Target& source) {
    totals = crystal::read_heap(source, {.symbols_file = options.symbols_file}, builder, monitor);
  };
  if (options.in_place) {
    Safeguards patient = target.safeguards();
    patient.max_pause = kLongestStopInPlace;
    target.set_safeguards(patient);
    const Duration pause = target.while_stopped([&](const std::vector<Thread>& threads) {
      FrozenTarget stopped(target, threads);
      read(stopped);
    });
    totals.pause = pause;
  } else {
    read(target);
  }
  HeapOrigin origin{.runtime = "Crystal",
                    .is_conservative = true,
                    .heap_bytes = totals.heap_bytes,
                    .slack_bytes = totals.slack_bytes};
  return {std::make_shared<Heap>(std::move(builder).finish(monitor), 0, std::move(origin)),
          totals.pause};
}

}  // namespace biopsy
