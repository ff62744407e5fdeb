#include "target/symbols/image_headers.h"

#include <cstring>

namespace biopsy {

ImageHeaders read_image_headers(const Memory& memory, Address start) {
  constexpr size_t kMostSegments = 256;
  const auto header = memory.try_read<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > kMostSegments) {
    return {};
  }
  std::vector<Elf64_Phdr> segments(header->e_phnum);
  const auto bytes = std::as_writable_bytes(std::span(segments));
  if (memory.read_some(start + header->e_phoff, bytes) != bytes.size()) return {};
  for (const Elf64_Phdr& first : segments) {
    if (first.p_type == PT_LOAD)
      return {segments, start.value() - (first.p_vaddr - first.p_offset)};
  }
  return {};
}

}  // namespace biopsy
