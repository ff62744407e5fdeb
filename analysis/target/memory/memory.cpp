#include "target/memory/memory.h"

#include <algorithm>

namespace biopsy {

UnreadableMemory::UnreadableMemory(Address address)
    : Error("the memory at " + to_string(address) + " cannot be read.") {}

void Memory::read_pieces(std::span<Piece> pieces) const {
  for (Piece& piece : pieces) piece.into = piece.into.first(read_some(piece.address, piece.into));
}

void Memory::read_exactly(Address address, std::span<std::byte> into) const {
  const size_t count = read_some(address, into);
  if (count != into.size()) throw UnreadableMemory(address + count);
}

std::string Memory::read_bytes(Address address, size_t length) const {
  std::string bytes(length, '\0');
  read_exactly(address, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string Memory::read_c_string(Address address, size_t limit) const {
  std::string text(limit, '\0');
  const size_t count = read_some(address, std::as_writable_bytes(std::span(text)));
  text.resize(std::min(count, text.find('\0')));
  return text;
}

}  // namespace biopsy
