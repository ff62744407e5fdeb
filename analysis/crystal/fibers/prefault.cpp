#include "crystal/fibers/prefault.h"

#include <sys/mman.h>

#include <memory>

#include "base/share_out.h"

namespace biopsy::crystal {

void prefault(void* start, size_t length) {
  constexpr size_t kPageBytes = 4096;
  constexpr size_t kWorthwhile = 1 << 20;
  constexpr size_t kShare = 4 << 20;
  if (length < kWorthwhile || std::align(kPageBytes, kPageBytes, start, length) == nullptr) return;
  // Either may be refused, and the pages then come one by one.
  length -= length % kPageBytes;
  madvise(start, length, MADV_HUGEPAGE);
  share_out(length, kShare, [&](size_t from, size_t to) {
    madvise(static_cast<char*>(start) + from, to - from, MADV_POPULATE_WRITE);
  });
}

}  // namespace biopsy::crystal
