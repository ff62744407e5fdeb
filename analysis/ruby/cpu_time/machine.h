#pragma once

#include <optional>

#include "arch/architecture.h"
#include "target/memory/memory.h"

// What sampling has to know of the processor.
namespace biopsy::ruby {

struct CollectorFlag {
  int32_t objspace = 0;  // where the VM points to the collector's state
  int32_t byte = 0;      // in that state
  uint8_t mask = 0;
};

struct Machine {
  // The flag moves between releases, so this reads it off the code of rb_during_gc(). Nothing if
  // that does anything but test a bit, as with a collector that is loaded as a module.
  std::optional<CollectorFlag> (*decode_collector_flag)(const Memory&, Address rb_during_gc);

  // Where in its state the collector counts its runs, off the code of rb_gc_count().
  std::optional<int32_t> (*decode_collection_count)(const Memory&, Address rb_gc_count);

  // Where a pthread_t keeps the kernel's id, in a glibc too old to export that.
  uint32_t thread_id_offset_of_old_glibc;
};

extern const Machine kX86_64, kAarch64;

// Only a live process is sampled.
inline const Machine& own_machine() {
  return kOwnProcessor == Processor::kAarch64 ? kAarch64 : kX86_64;
}

}  // namespace biopsy::ruby
