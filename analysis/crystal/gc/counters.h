#pragma once

#include "crystal/gc/tables.h"

namespace biopsy::crystal::gc {

// What the collector counts for itself. A build may hide any of it.
struct Counters {
  std::optional<uint64_t> collections;     // needs its symbols
  std::optional<uint64_t> bytes_since_gc;  // these need release 8.2, and are as in GC.stats
  std::optional<uint64_t> total_bytes;
  std::optional<uint64_t> heap_bytes;
  std::optional<bool> is_marking;
};

// Where they are. Once found, reading them takes a few small reads, of a running process too.
class CounterPlaces {
 public:
  CounterPlaces(const Memory& memory, const Modules& modules, const Tables& tables);

  Counters read(const Memory& memory) const;

  // The word behind `is_marking`, or null.
  Address mark_state() const { return mark_state_; }

 private:
  Address collections_;
  Address arrays_;  // GC_arrays
  Address mark_state_;
};

// Of a process that may be running. Nothing unless its collector shows when it marks.
std::optional<CounterPlaces> find_counters(const Memory& memory, const Modules& modules);

}  // namespace biopsy::crystal::gc
