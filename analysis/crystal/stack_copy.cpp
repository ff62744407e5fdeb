#include "crystal/stack_copy.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace biopsy::crystal {

size_t StackCopy::read_some(Address address, std::span<std::byte> into) const {
  const uint64_t offset = address - start_;
  if (offset >= bytes_.size() || into.empty()) return 0;
  const size_t count = std::min<uint64_t>(into.size(), bytes_.size() - offset);
  std::memcpy(into.data(), bytes_.data() + offset, count);
  return count;
}

void prefault(void* start, size_t length) {
  constexpr size_t kPageBytes = 4096;
  constexpr size_t kWorthwhile = 1 << 20;
  if (length < kWorthwhile || std::align(kPageBytes, kPageBytes, start, length) == nullptr) return;
  // Either may be refused, and the pages then come one by one.
  madvise(start, length - length % kPageBytes, MADV_HUGEPAGE);
  madvise(start, length - length % kPageBytes, MADV_POPULATE_WRITE);
}

}  // namespace biopsy::crystal
