#pragma once

#include <cstdint>

#include "base/duration.h"
#include "target/safeguards.h"

namespace biopsy {

// What a copy of a process is expected to take.
struct CopyCost {
  Duration pause;
  uint64_t bytes;
};

CopyCost estimate_copy(int pid, size_t mappings);

// While a copy exists, it is given up if less than this is free.
constexpr uint64_t kLeastFreeBytes = 16 << 20;

// Throws Unsafe if the copy would take too long or too much.
void check_copy_cost(int pid, const CopyCost& cost, const Safeguards& safeguards);

// Throws Unsafe unless `pid` has so much to spare. `what` is like "a copy of process 4211".
void check_free_memory(int pid, uint64_t bytes, const std::string& what,
                       const Safeguards& safeguards);

}  // namespace biopsy
