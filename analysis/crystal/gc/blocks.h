#pragma once

#include <bitset>
#include <unordered_map>

#include "crystal/gc/tables.h"

namespace biopsy::crystal::gc {

// A page of equal objects, or the pages of one large object.
struct Block {
  Address start;
  uint64_t object_bytes = 0;
  uint8_t kind = kNormal;
  bool holds_pointers = true;
  std::bitset<kPageBytes / kGranuleBytes> is_free;  // by slot

  uint64_t slots() const {
    return object_bytes > kLargestSmallObject ? 1 : kPageBytes / object_bytes;
  }
  Address slot(uint64_t number) const { return start + number * object_bytes; }
  Address end() const { return slot(slots()); }
};

// The blocks in use of a heap that stands still. Slots on the collector's shared free lists are
// no objects. Those that a thread has taken for its own lists, which are empty, and garbage that
// has yet to be swept still count as objects.
class Blocks {
 public:
  // Throws an Error if there is no collector of a known layout, or if its tables are damaged.
  Blocks(const Memory& memory, const Modules& modules, Monitor& monitor);

  const Tables& tables() const { return tables_; }

  // In address order.
  const std::vector<Block>& all() const { return blocks_; }

  // The start of the object that holds `address`, or null.
  Address object_at(Address address) const {
    const size_t number = block_at(address);
    if (number == kNone) return {};
    const Block& block = blocks_[number];
    const uint64_t slot = (address - block.start) / block.object_bytes;
    return slot < block.slots() && !block.is_free[slot] ? block.slot(slot) : Address();
  }

  // The size of an object that object_at() gave.
  uint64_t bytes_of(Address object) const { return blocks_.at(block_at(object)).object_bytes; }

  static constexpr uint32_t kNone = UINT32_MAX;

  // The place in all() of the block whose pages hold `address`, or kNone.
  uint32_t block_at(Address address) const {
    if (!span_.contains(address)) return kNone;
    const uint64_t page = address.value() / kPageBytes;
    const auto index = pages_.find(page / kPagesOfAnIndex);
    return index == pages_.end() ? kNone : index->second[page % kPagesOfAnIndex];
  }

 private:
  void read_headers(const Memory& memory, Monitor& monitor);
  void number_pages();
  void follow_free_list(const Memory& memory, Address first, uint8_t kind, uint64_t object_bytes);

  Tables tables_;
  std::vector<Block> blocks_;
  Extent span_;
  std::unordered_map<uint64_t, std::vector<uint32_t>> pages_;  // each page's block, by index key
};

}  // namespace biopsy::crystal::gc
