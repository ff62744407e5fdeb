#pragma once

#include <span>
#include <vector>

#include "crystal/gc/blocks.h"

namespace biopsy::crystal {

// Some blocks, or a part of a huge one.
struct Batch {
  static constexpr uint64_t kMostBytes = 512 << 10;  // so that it stays in the processor's cache

  struct Part {
    uint32_t block;
    uint32_t bytes;
    uint64_t offset;  // in the block
  };

  std::vector<Part> parts;

  // Puts the parts into `room`, one after another.
  void read(const Memory& memory, const std::vector<gc::Block>& blocks,
            std::span<Address> room) const;
};

// All that has to be read of the heap, in address order: of a large object without pointers, only
// the first page. A page of small objects is never split.
std::vector<Batch> plan_batches(const std::vector<gc::Block>& blocks);

}  // namespace biopsy::crystal
