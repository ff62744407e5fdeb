#pragma once

#include <cstdint>
#include <vector>

#include "target/elf_file.h"

namespace biopsy {

// The table that .eh_frame_hdr would hold, which a static executable lacks.
struct FrameIndex {
  // Both are offsets from the start of .eh_frame.
  struct Entry {
    int32_t function;
    int32_t description;
  };

  uint64_t frames = 0;         // the file's address of .eh_frame
  std::vector<Entry> entries;  // by function
};

FrameIndex make_frame_index(const ElfFile& file);

}  // namespace biopsy
