#pragma once

#include <vector>

#include "heap/leaks/leaks.h"

namespace biopsy {

// Fibers that do not end show twice: in the runtime's list, and as stacks. This makes one suspect
// of the two, and gives it its `new_fibers`. For a heap whose objects never move.
void gather_leaked_fibers(std::vector<LeakSuspect>& suspects, const HeapDigest& first,
                          const HeapDigest& last);

struct FiberKind {
  SeenFiber example;
  uint64_t count = 0;
};

// By spawn site, or where that is unknown, by name without its digits. The most common first.
std::vector<FiberKind> count_kinds(const std::vector<SeenFiber>& fibers);

}  // namespace biopsy
