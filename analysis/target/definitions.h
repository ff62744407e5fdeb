#pragma once

#include <cstdint>
#include <vector>

#include "base/frame.h"
#include "target/elf_file.h"

struct Dwarf;

namespace biopsy {

// Where the functions of one file are defined. The file must outlive this.
class Definitions {
 public:
  explicit Definitions(const ElfFile& file);
  Definitions(const Definitions&) = delete;
  ~Definitions();

  // A file and line for each function that DebugInfo::frames_at() names, in the same order.
  std::vector<Frame> at(uint64_t address) const;

 private:
  struct UnitRange {
    uint64_t start;
    uint64_t end;
    uint64_t unit_offset;
  };

  Dwarf* dwarf_;
  std::vector<UnitRange> ranges_;
};

}  // namespace biopsy
