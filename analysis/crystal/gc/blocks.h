#pragma once

#include <bitset>
#include <memory>
#include <unordered_map>

#include "crystal/gc/counters.h"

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

struct Totals {
  uint64_t heap_bytes = 0;      // GC.stats.heap_size: the blocks that are mapped
  uint64_t free_bytes = 0;      // GC.stats.free_bytes: of those, the wholly free
  uint64_t unmapped_bytes = 0;  // GC.stats.unmapped_bytes: given back to the system
  uint64_t object_bytes = 0;

  // What the last collection found dead could not be told from objects: one is under way, or the
  // collector is stripped or older than 8.2.
  bool counts_old_garbage = false;

  // Free slots, and the unusable ends of the blocks in use.
  uint64_t slack_bytes() const { return heap_bytes - free_bytes - object_bytes; }
};

// The blocks in use of a heap that stands still. A slot is no object if it is on a free list, or if
// the last collection found it dead. What has died since then still is one.
class Blocks {
 public:
  // Throws an Error if there is no collector of a known layout, or if its tables are damaged.
  // Each of `threads` may have free lists of its own.
  Blocks(const Memory& memory, const Modules& modules, Monitor& monitor,
         const std::vector<Thread>& threads = {});

  const Tables& tables() const { return tables_; }
  const Counters& counters() const { return counters_; }
  const Totals& totals() const { return totals_; }

  // In address order.
  const std::vector<Block>& all() const { return blocks_; }

  // Null outside the blocks in use.
  const Block* block_of(Address address) const {
    const uint32_t number = block_at(address);
    return number == kNone ? nullptr : &blocks_[number];
  }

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
    const Shortcut& shortcut = shortcuts_[page / kPagesOfAnIndex % kShortcuts];
    if (shortcut.key == page / kPagesOfAnIndex) return shortcut.pages[page % kPagesOfAnIndex];
    const auto index = pages_.find(page / kPagesOfAnIndex);
    return index == pages_.end() ? kNone : index->second[page % kPagesOfAnIndex];
  }

 private:
  // Into pages_, which is asked for every word of the heap that looks like a pointer.
  struct Shortcut {
    uint64_t key = UINT64_MAX;
    const uint32_t* pages = nullptr;
  };
  static constexpr size_t kShortcuts = 4096;

  struct Unmarked;
  std::vector<Unmarked> read_headers(const Memory& memory, Monitor& monitor);
  void number_pages();

  // Gives the first slot that does not belong on the list, or null.
  Address follow_free_list(const Memory& memory, Address first, uint8_t kind,
                           uint64_t object_bytes);

  Tables tables_;
  Counters counters_;
  Totals totals_;
  std::vector<Block> blocks_;
  Extent span_;
  std::unordered_map<uint64_t, std::vector<uint32_t>> pages_;  // each page's block, by index key
  std::unique_ptr<Shortcut[]> shortcuts_ = std::make_unique<Shortcut[]>(kShortcuts);
};

}  // namespace biopsy::crystal::gc
