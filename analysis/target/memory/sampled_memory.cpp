#include "target/memory/sampled_memory.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace biopsy {

size_t MemoryView::read_some(Address address, std::span<std::byte> into) const {
  const uint64_t offset = address - start_;
  if (offset >= bytes_.size() || into.empty()) return 0;
  const size_t count = std::min<uint64_t>(into.size(), bytes_.size() - offset);
  std::memcpy(into.data(), bytes_.data() + offset, count);
  return count;
}

CopiedMemory::CopiedMemory(const Memory& source, Address start, size_t length)
    : start_(start), bytes_(length, '\0') {
  bytes_.resize(source.read_some(start, std::as_writable_bytes(std::span(bytes_))));
}

size_t CopiedMemory::read_some(Address address, std::span<std::byte> into) const {
  return MemoryView(start_, std::as_bytes(std::span(bytes_))).read_some(address, into);
}

const CachedMemory::Page& CachedMemory::page_at(Address start) const {
  if (last_ == nullptr || last_->first != start) {
    const auto [entry, is_new] = pages_.try_emplace(start);
    if (is_new) entry->second.size = source_.read_some(start, entry->second.bytes);
    last_ = &*entry;
  }
  return last_->second;
}

size_t CachedMemory::read_some(Address address, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const Address next = address + done;
    const uint64_t offset = next.value() % kPageBytes;
    const Page& page = page_at(next - offset);
    if (offset >= page.size) break;
    const size_t count = std::min(into.size() - done, page.size - offset);
    std::memcpy(into.data() + done, page.bytes.data() + offset, count);
    done += count;
  }
  return done;
}

void CachedMemory::refresh() {
  std::vector<Piece> pieces;
  pieces.reserve(pages_.size());
  for (auto& [start, page] : pages_) pieces.push_back({start, page.bytes});
  source_.read_pieces(pieces);
  for (const Piece& piece : pieces) pages_.at(piece.address).size = piece.into.size();
}

}  // namespace biopsy
