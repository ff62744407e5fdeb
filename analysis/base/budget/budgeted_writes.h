#pragma once

#include <cstdint>

namespace biopsy {

// A file costs memory too: for good on a tmpfs, and elsewhere as page cache, which under a limit
// would push out the target's.
class BudgetedWrites {
 public:
  BudgetedWrites() = default;
  explicit BudgetedWrites(int descriptor);

  bool is_in_memory() const { return is_in_memory_; }

  // Call it before each write. Throws OverBudget.
  void claim(uint64_t bytes);

 private:
  int descriptor_ = -1;
  bool is_in_memory_ = false;
  uint64_t cached_ = 0;
};

}  // namespace biopsy
