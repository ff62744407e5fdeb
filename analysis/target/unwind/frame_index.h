#pragma once

#include <cstdint>
#include <vector>

#include "target/symbols/elf_file.h"

namespace biopsy {

// The start of .eh_frame_hdr. Entries like a FrameIndex's follow, with offsets from this.
struct UnwindIndex {
  uint8_t version;
  uint8_t frames_encoding;
  uint8_t count_encoding;
  uint8_t table_encoding;
  int32_t frames;
  uint32_t count;

  // Whether it is in the one encoding that linkers write.
  bool is_searchable() const;
};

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
