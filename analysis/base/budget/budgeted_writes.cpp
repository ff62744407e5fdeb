#include "base/budget/budgeted_writes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/budget/budget.h"

namespace biopsy {

BudgetedWrites::BudgetedWrites(int descriptor) : descriptor_(descriptor) {
  struct statfs system {};
  is_in_memory_ = fstatfs(descriptor, &system) == 0 &&
                  (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

void BudgetedWrites::claim(uint64_t bytes) {
  constexpr uint64_t kMostCached = 4 << 20;
  Budget& budget = Budget::current();
  if (is_in_memory_) return budget.claim_for_file(bytes);
  if (cached_ + bytes > kMostCached && budget.has_memory_limit()) {
    fdatasync(descriptor_);  // only clean pages can be dropped
    posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
    cached_ = 0;
  }
  cached_ += bytes;
  budget.claim(bytes);
}

}  // namespace biopsy
