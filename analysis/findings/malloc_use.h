#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"

namespace biopsy {

// What a process has from malloc, and what malloc keeps besides.
struct MallocUse {
  struct Share {
    uint64_t in_use_bytes = 0;  // with malloc's rounding, and the few chunks that threads cache
    uint64_t free_resident_bytes = 0;
  };

  struct Arena : Share {
    std::string name;
  };

  struct Size : Share {
    uint64_t up_to = 0;  // from half of that; 0 for chunks whose size is unknown
    uint64_t in_use_chunks = 0;
  };

  std::string allocator;  // "glibc", "jemalloc" or "musl"
  Share total;
  std::vector<Arena> arenas;
  std::vector<Size> sizes;      // the smallest first
  uint64_t resident_bytes = 0;  // of the whole process; 0 for a core

  Duration trim_time{};                // by estimate
  std::optional<uint64_t> trim_bytes;  // that a trim gave back in a copy
  Duration pause{};
  std::vector<std::string> notes;
};

struct Trim {
  std::string allocator;
  uint64_t resident_before = 0;
  uint64_t resident_after = 0;
  Duration pause{};
};

}  // namespace biopsy
