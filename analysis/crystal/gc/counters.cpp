#include "crystal/gc/counters.h"

#include <algorithm>

namespace biopsy::crystal::gc {
namespace {

// The start of GC_arrays in release 8.2.
struct Arrays {
  uint64_t heap_bytes;
  std::array<uint64_t, 5> sizes;
  uint64_t bytes_before_gc;
  uint64_t own_bytes;
  uint64_t bytes_since_gc;
  std::array<uint64_t, 4> freed;
  Address lowest_index;
  std::array<Address, 4> scratch;
  Address mark_stack, mark_stack_limit;
  std::array<uint64_t, 12> by_build;  // among them the mark stack's size, and then the state

  // A build that never gives pages back has a pointer in this place.
  uint64_t unmapped_bytes() const {
    const uint64_t word = by_build[3];
    return word <= heap_bytes && word % kPageBytes == 0 ? word : 0;
  }

  // The place of the state in `by_build`, if all of this looks right.
  std::optional<size_t> mark_state() const {
    constexpr uint64_t kEntryBytes = 16;
    if (heap_bytes == 0 || heap_bytes % kPageBytes != 0 || mark_stack_limit <= mark_stack) {
      return std::nullopt;
    }
    // From the end, since a count of bytes before it could have the same value.
    const auto size = std::find(by_build.rbegin(), by_build.rend(),
                                (mark_stack_limit - mark_stack) / kEntryBytes);
    if (size == by_build.rend()) return std::nullopt;
    return by_build.rend() - size;
  }
};

}  // namespace

CounterPlaces::CounterPlaces(const Memory& memory, const Modules& modules, const Tables& tables) {
  // An executable that names a library's variable holds the one that both use.
  for (const Module* module : {modules.executable(), tables.module}) {
    if (module == nullptr || collections_) continue;
    collections_ = module->find_symbol("GC_gc_no").value_or(Address());
  }
  for (const Extent globals : globals_of(*tables.module)) {
    const std::vector<Address> words = read_words(memory, globals);
    for (size_t at = 0; at < words.size() && !arrays_; ++at) {
      if (words[at] != tables.lowest_index) continue;
      const Address start = globals.start + at * kWordBytes - offsetof(Arrays, lowest_index);
      const auto state = memory.try_read<Arrays>(start).value_or(Arrays{}).mark_state();
      if (!state) continue;
      arrays_ = start;
      mark_state_ = start + offsetof(Arrays, by_build) + *state * kWordBytes;
    }
  }
}

Counters CounterPlaces::read(const Memory& memory) const {
  Counters counters;
  if (collections_) counters.collections = memory.try_read<uint64_t>(collections_);
  if (!arrays_) return counters;
  const auto arrays = memory.read<Arrays>(arrays_);
  counters.bytes_since_gc = arrays.bytes_since_gc;
  counters.total_bytes = arrays.bytes_before_gc + arrays.bytes_since_gc;
  counters.heap_bytes = arrays.heap_bytes - arrays.unmapped_bytes();
  counters.is_marking = memory.read<uint32_t>(mark_state_) != 0;
  return counters;
}

// The search fails if the heap grows in the middle of it.
std::optional<CounterPlaces> find_counters(const Memory& memory, const Modules& modules) {
  constexpr int kTries = 8;
  for (int tries = 0; tries < kTries; ++tries) {
    const auto tables = find_tables(memory, modules);
    if (!tables) continue;
    const CounterPlaces places(memory, modules, *tables);
    if (places.mark_state()) return places;
  }
  return std::nullopt;
}

}  // namespace biopsy::crystal::gc
