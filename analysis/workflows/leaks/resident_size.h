#pragma once

#include "findings/malloc_use.h"
#include "heap/heap.h"
#include "heap/leaks/native_growth.h"
#include "runtime/heap_reader.h"

namespace biopsy {

// A process's mappings at one moment, with how much of each is resident. It takes no stop.
class ResidentMappings {
 public:
  explicit ResidentMappings(const Target& target);

  // For a core, or a process that has ended.
  bool empty() const { return mappings_.empty(); }

  // Splits them by `heap`, which is of about that moment. `tracing_bytes` are biopsy's, in malloc.
  MemoryAccount account_for(const HeapReader& reader, const Heap& heap, uint64_t live,
                            uint64_t unreclaimable_bytes, uint64_t tracing_bytes,
                            const std::optional<MallocUse>& malloc = {},
                            std::optional<uint64_t> pages_of_objects = {}) const;

 private:
  std::vector<Mapping> mappings_;
  std::vector<uint64_t> resident_;
};

// Whether some kind of these objects leads to memory that the collector does not size.
bool own_native_memory(const std::vector<NodeId>& objects, const Heap& heap, const Target& target);

}  // namespace biopsy
