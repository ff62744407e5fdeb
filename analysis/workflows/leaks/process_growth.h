#pragma once

#include "heap/leaks/native_growth.h"
#include "runtime/abilities.h"
#include "runtime/heap_reader.h"
#include "workflows/context.h"
#include "workflows/leaks/snapshots.h"

namespace biopsy {

// Follows a running process's heap and its resident size, and says what grows.
class ProcessGrowth {
 public:
  ProcessGrowth(WorkflowContext& context, const Runtime& runtime, Target& target,
                DumpOptions options, const HeapColumns& columns = kLeakColumns);

  const Snapshots& snapshots() const { return snapshots_; }
  void make_room() { snapshots_.make_room(); }

  // `now` is by any clock that stands still when the process does.
  void take_snapshot(Duration now);
  void drop_last_but_one();

  // To be called often between snapshots, from any one thread. It needs no stop.
  void read_size();
  std::optional<uint64_t> steady_growth() const { return biopsy::steady_growth(readings_); }

  // Of the newest snapshot.
  std::optional<ResidentSize> resident() const;

  // By reads alone. Nothing for an allocator that is unknown, or that changes too fast.
  std::optional<MallocUse> read_malloc() const;

  // With fewer than kLeastSnapshots there is no suspect. It frees the newest heap, and may stop the
  // process again for names.
  LeakHunt judge();

 private:
  Vitals read_collector();
  uint64_t bytes_of_tracing() const;
  void confirm_finalizers(std::vector<LeakSuspect>& suspects);

  WorkflowContext& context_;
  const Runtime& runtime_;
  Target& target_;
  DumpOptions options_;
  HeapColumns columns_;
  Snapshots snapshots_;
  CollectorReader::Read collector_;
  std::vector<MemoryAccount> accounts_;  // one for each snapshot, unless the kernel did not tell
  std::vector<SizeReading> readings_;
  std::optional<MallocUse> malloc_;  // at the newest snapshot
  Clock::time_point start_ = Clock::now();
};

}  // namespace biopsy
