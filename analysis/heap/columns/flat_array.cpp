#include "heap/columns/flat_array.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/budget/budget.h"

namespace biopsy {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLeastMapped = size_t{512} << 10;

bool is_mapped(size_t bytes) {
  return bytes >= kLeastMapped;
}

size_t page_bytes() {
  return sysconf(_SC_PAGESIZE);
}

// Huge pages make both the first touch and random access several times cheaper, and they need an
// aligned address.
void* map_aligned(size_t bytes) {
  void* area =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(area) % kHugePage;
  char* start = static_cast<char*>(area) + lead;
  if (lead > 0) munmap(area, lead);
  munmap(start + bytes, kHugePage - lead);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

}  // namespace

ZeroedBlock::~ZeroedBlock() {
  if (is_mapped(capacity_)) {
    munmap(start_, capacity_);
  } else {
    std::free(start_);
  }
}

// A huge page at a time, since the rest of the capacity may never be needed.
void ZeroedBlock::grow(size_t least_bytes) {
  if (least_bytes > capacity_) reallocate(least_bytes);
  const size_t bytes = std::min(capacity_, least_bytes + -least_bytes % kHugePage);
  const bool must_touch = Budget::current().claim(bytes - bytes_);
  for (size_t at = bytes_; must_touch && at < bytes; at += kPage) {
    static_cast<volatile char*>(start_)[at] = 0;
  }
  bytes_ = bytes;
}

void ZeroedBlock::shrink(size_t bytes) {
  bytes = std::max(bytes + -bytes % page_bytes(), kLeastMapped);
  if (bytes >= capacity_ || munmap(static_cast<char*>(start_) + bytes, capacity_ - bytes) != 0)
    return;
  capacity_ = bytes;
  bytes_ = std::min(bytes_, bytes);
}

void ZeroedBlock::reallocate(size_t least_bytes) {
  size_t bytes = std::max(least_bytes, capacity_ * 2);
  // A block that never grows ends in small pages, which wastes none.
  if (is_mapped(bytes))
    bytes += -bytes % (capacity_ == 0 || bytes < kHugePage ? page_bytes() : kHugePage);
  void* start = is_mapped(bytes) ? map_aligned(bytes) : std::calloc(bytes, 1);
  if (start == nullptr) throw std::bad_alloc();

  if (is_mapped(capacity_)) {
    if (mremap(start_, capacity_, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) {
      munmap(start, bytes);
      throw std::bad_alloc();
    }
  } else if (start_ != nullptr) {
    std::memcpy(start, start_, capacity_);
    std::free(start_);
  }
  start_ = start;
  capacity_ = bytes;
}

}  // namespace biopsy
