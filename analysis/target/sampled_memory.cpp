#include "target/sampled_memory.h"

#include <algorithm>
#include <cstring>

namespace biopsy {

CopiedMemory::CopiedMemory(const Memory& source, Address start, size_t length)
    : start_(start), bytes_(length, '\0') {
  bytes_.resize(source.read_some(start, std::as_writable_bytes(std::span(bytes_))));
}

size_t CopiedMemory::read_some(Address address, std::span<std::byte> into) const {
  const uint64_t offset = address - start_;
  if (offset >= bytes_.size() || into.empty()) return 0;
  const size_t count = std::min<uint64_t>(into.size(), bytes_.size() - offset);
  std::memcpy(into.data(), bytes_.data() + offset, count);
  return count;
}

size_t CachedMemory::read_some(Address address, std::span<std::byte> into) const {
  constexpr uint64_t kPageBytes = 4096;
  size_t done = 0;
  while (done < into.size()) {
    const Address next = address + done;
    const Address start = next - next.value() % kPageBytes;
    const CopiedMemory& page = pages_.try_emplace(start, source_, start, kPageBytes).first->second;
    const size_t count = page.read_some(next, into.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

}  // namespace biopsy
