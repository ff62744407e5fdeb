#pragma once

#include <functional>
#include <span>

#include "base/monitor.h"
#include "findings/malloc_use.h"
#include "malloc/blocks.h"

namespace biopsy::native {

inline constexpr uint64_t kPageBytes = 4096;

// An allocator's records contradict themselves: they changed while they were read, or are damaged.
class Inconsistent : public Error {
 public:
  using Error::Error;
};

// One writable segment of the allocator's library. Nothing in it has a name in a stripped build, so
// each allocator's records are found by their shape.
struct Variables {
  Address start;
  std::vector<uint64_t> words;

  Address address_of(size_t index) const { return start + index * sizeof(uint64_t); }
};

struct AllocatorSource {
  const Memory& memory;
  std::span<const Variables> variables;
  uint64_t most_bytes;  // all that is mapped, and so a bound on every size
  bool is_still;
  Monitor& monitor;
};

// What a reader has found.
class Census {
 public:
  struct Stretch {
    Address start;
    uint64_t bytes = 0;
    uint64_t in_use_bytes = 0;  // where it is a slab that is partly free
    uint64_t chunk_bytes = 0;
    size_t arena = 0;
  };

  explicit Census(std::string allocator) { use_.allocator = std::move(allocator); }

  size_t arena_named(const std::string& name);
  void add_in_use(size_t arena, uint64_t bytes);

  // Says how large some of those are.
  void add_sizes(uint64_t chunk_bytes, uint64_t chunks);

  void add_free(const Stretch& stretch) { free_.push_back(stretch); }

  // In address order, each once.
  const std::vector<Stretch>& sorted_free();

  MallocUse finish(const std::function<uint64_t(Address, uint64_t)>& resident_bytes) &&;

 private:
  MallocUse::Size& size_of(uint64_t chunk_bytes);

  MallocUse use_;
  std::vector<Stretch> free_;
};

// Each gives nothing unless the variables are its allocator's.
std::optional<Census> read_glibc(const AllocatorSource& source);
std::optional<Census> read_jemalloc(const AllocatorSource& source);
std::optional<Census> read_musl(const AllocatorSource& source);

// The same. `source.memory` must outlive the result.
BlockSizes blocks_of_glibc(const AllocatorSource& source);
BlockSizes blocks_of_jemalloc(const AllocatorSource& source);
BlockSizes blocks_of_musl(const AllocatorSource& source);

}  // namespace biopsy::native
