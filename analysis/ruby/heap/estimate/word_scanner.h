#pragma once

#include <unordered_set>

#include "malloc/blocks.h"
#include "ruby/heap/estimate/slot_index.h"

namespace biopsy::ruby {

// It needs 56 bytes, and malloc gives 16 more where it cannot split a free chunk.
constexpr uint64_t kLargestTableHeader = 72;

// Takes any word that is an object's address for a reference to it. Those are appended to `words`.
class WordScanner {
 public:
  WordScanner(HeapView& view, const SlotIndex& index, Monitor& monitor);

  bool is_object(uint64_t word) const { return index_.is_object(word); }
  bool add_if_object(uint64_t word, std::vector<uint64_t>& words) const;
  void scan_range(Address start, Address end, std::vector<uint64_t>& words) const;

  struct Reach {
    int depth = INT32_MAX;  // of blocks
    uint64_t largest_block = UINT64_MAX;
    bool owns_first_blocks = true;  // even where another object points at them too
  };

  // These words, and the blocks of malloc's that they lead to. Gives the bytes of the blocks that
  // no earlier scan has counted.
  uint64_t scan(std::span<const uint64_t> first, const Reach& reach, std::vector<uint64_t>& words);

  // About what was asked for, or 0 if no block starts there.
  uint64_t block_bytes(Address start) const;

  // Keeps later scans out of a block. False if it was taken already.
  bool take(Address block) { return seen_.insert(block.value()).second; }

 private:
  HeapView& view_;
  const SlotIndex& index_;
  Monitor& monitor_;
  native::BlockSizes usable_bytes_;
  std::vector<uint64_t> first_blocks_;  // sorted: those that a slot or the collector points at
  std::unordered_set<uint64_t> seen_;
};

}  // namespace biopsy::ruby
