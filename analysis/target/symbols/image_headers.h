#pragma once

#include <elf.h>

#include <vector>

#include "target/memory/memory.h"

namespace biopsy {

// The program headers of an executable or library, as they lie in a target's memory.
struct ImageHeaders {
  std::vector<Elf64_Phdr> segments;
  uint64_t bias = 0;  // what loading added to the file's addresses

  Address start_of(const Elf64_Phdr& segment) const { return Address(bias + segment.p_vaddr); }
};

// No segments where `start` is not the start of an ELF image.
ImageHeaders read_image_headers(const Memory& memory, Address start);

}  // namespace biopsy
