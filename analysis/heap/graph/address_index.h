#pragma once

#include <span>

#include "heap/columns/bit_set.h"
#include "heap/graph/graph.h"

namespace biopsy {

// Finds the object that starts at an address. Objects lie close together, so the index hashes
// pages, and keeps a bit for each possible address in them: about a byte an object, and neighbours
// in the heap are neighbours here.
class AddressIndex {
 public:
  explicit AddressIndex(const PackedColumn& addresses);
  explicit AddressIndex(std::span<const Address> addresses);

  // kNoNode if there is none. Of several objects at one address, the first.
  NodeId find(Address address) const {
    return node_at(place_of(blocks_[block_of(address)], bit_of(address)));
  }

  // find() for each, several times faster. Returns how many were not found.
  size_t find_all(std::span<const Address> addresses, NodeId* found) const;

  size_t distinct_addresses() const { return distinct_; }

 private:
  // In units of the alignment that all addresses have.
  static constexpr uint64_t kBlockUnits = 32;
  static constexpr uint64_t kPageUnits = 2048;
  static constexpr uint64_t kPageBlocks = kPageUnits / kBlockUnits;

  struct Block {
    uint32_t occupied;
    uint32_t first;  // its first object; or where nodes_ is in use, that one's place there
  };

  struct Page {
    uint64_t number;
    size_t first_block;  // 0 in a free slot, which leads to blocks that stay empty
  };

  uint64_t unit_of(Address address) const { return address.value() >> alignment_bits_; }

  // A heap in one piece needs no second attempt.
  size_t slot_of(uint64_t page) const {
    for (size_t slot = page;; slot += page * 0x9e3779b97f4a7c15 >> 32 | 1) {
      slot &= pages_.size() - 1;
      if (pages_[slot].number == page || pages_[slot].first_block == 0) return slot;
    }
  }

  size_t block_of(Address address) const {
    const uint64_t unit = unit_of(address);
    return pages_[slot_of(unit / kPageUnits)].first_block + unit / kBlockUnits % kPageBlocks;
  }

  // In its block's `occupied`; none for a misaligned address.
  uint32_t bit_of(Address address) const {
    return static_cast<uint32_t>((address.value() & misaligned_) == 0)
           << unit_of(address) % kBlockUnits;
  }

  static uint32_t place_of(Block block, uint32_t bit) {
    const uint32_t place = block.first + count_bits(block.occupied & (bit - 1));
    return place | ((block.occupied & bit) == 0 ? kNoNode : 0);
  }

  NodeId node_at(uint32_t place) const {
    return nodes_.empty() || place == kNoNode ? place : nodes_[place];
  }

  size_t add_page(uint64_t number);
  void list_nodes(const PackedColumn& addresses);

  int alignment_bits_ = 0;
  uint64_t misaligned_ = 0;  // the bits below that
  size_t distinct_ = 0;
  FlatArray<Page> pages_;
  FlatArray<Block> blocks_;
  FlatArray<NodeId> nodes_;  // only if some block's objects are not numbered in a row
};

}  // namespace biopsy
