#include "target/memory/recent_pages.h"

#include <cstring>

namespace biopsy {

size_t RecentPages::read_some(Address address, std::span<std::byte> into) const {
  const uint64_t number = address.value() / kPageBytes;
  const uint64_t offset = address.value() % kPageBytes;
  if (offset + into.size() > kPageBytes) return source_.read_some(address, into);
  std::unique_ptr<Page>& page = pages_[number % pages_.size()];
  if (!page) page = std::make_unique<Page>();
  if (page->number != number) {
    page->size = source_.read_some(address - offset, page->bytes);
    page->number = number;
  }
  const size_t count = std::min(into.size(), page->size - std::min(page->size, offset));
  if (count > 0) std::memcpy(into.data(), &page->bytes[offset], count);
  return count;
}

void RecentPages::clear() {
  for (const std::unique_ptr<Page>& page : pages_) {
    if (page) page->number = UINT64_MAX;
  }
}

}  // namespace biopsy
