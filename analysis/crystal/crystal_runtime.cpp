#include "crystal/crystal_runtime.h"

#include "crystal/heap/read_heap.h"
#include "heap/heap.h"
#include "target/frozen_target.h"
#include "runtime/heap_reader.h"

namespace biopsy {
namespace {

// Past this the guardian lets the process go, whatever has become of the command.
constexpr Duration kLongestStopInPlace = std::chrono::seconds(30);

crystal::HeapOptions heap_options(const DumpOptions& options) {
  if (options.collect_first) {
    throw UsageError("--gc is for Ruby: a Crystal heap is only read, and no code runs for that.",
                     "Leave it out. What a collection would free is listed as unreachable.");
  }
  if (options.free_slots_too) {
    throw UsageError("--full is for Ruby: a Crystal dump has no records of free slots.",
                     "Leave it out. `heap summary` gives their total, as slack.");
  }
  return {.symbols_file = options.symbols_file};
}

HeapOrigin origin_of(const crystal::HeapTotals& totals) {
  return {.runtime = "Crystal",
          .is_conservative = true,
          .heap_bytes = totals.heap_bytes,
          .slack_bytes = totals.slack_bytes};
}

}  // namespace

TakenHeap read_crystal_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                            Monitor& monitor) {
  const crystal::HeapOptions checked = heap_options(options);
  GraphBuilder builder(columns);
  crystal::HeapTotals totals;
  const auto read = [&](Target& source) {
    totals = crystal::read_heap(source, checked, builder, monitor);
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
  return {std::make_shared<Heap>(std::move(builder).finish(monitor), 0, origin_of(totals)),
          totals.pause};
}

Duration list_crystal_heap(Target& target, const DumpOptions& options, bool with_strings,
                           const UseListing& use, Monitor& monitor) {
  Duration pause{};
  const auto pass_on = [&](HeapListing& listing, const crystal::HeapTotals& totals) {
    pause = totals.pause;
    use(listing, origin_of(totals));
  };
  crystal::list_heap(target, heap_options(options), with_strings, pass_on, monitor);
  return pause;
}

}  // namespace biopsy
