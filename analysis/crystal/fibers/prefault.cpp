#include "crystal/fibers/prefault.h"

#include <sys/mman.h>

#include <memory>

namespace biopsy::crystal {

void prefault(void* start, size_t length) {
  constexpr size_t kPageBytes = 4096;
  constexpr size_t kWorthwhile = 1 << 20;
  if (length < kWorthwhile || std::align(kPageBytes, kPageBytes, start, length) == nullptr) return;
  // Either may be refused, and the pages then come one by one.
  madvise(start, length - length % kPageBytes, MADV_HUGEPAGE);
  madvise(start, length - length % kPageBytes, MADV_POPULATE_WRITE);
}

}  // namespace biopsy::crystal
