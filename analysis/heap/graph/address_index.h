#pragma once

#include <bit>
#include <span>

#include "heap/graph/graph.h"

namespace biopsy {

// Finds the object that starts at an address. Objects lie close together, so the index hashes
// blocks of 64 possible addresses and keeps a bit for each: a few bytes an object, and neighbours
// in the heap are neighbours here.
class AddressIndex {
 public:
  explicit AddressIndex(std::span<const Address> addresses);

  // kNoNode if there is none. Of several objects at one address, the first.
  NodeId find(Address address) const {
    const NodeId* entry = entry_of(address);
    return entry == nullptr ? kNoNode : *entry;
  }

  // find() for each, several times faster. Returns how many were not found.
  size_t find_all(std::span<const Address> addresses, NodeId* found) const;

  size_t distinct_addresses() const { return nodes_.size(); }

 private:
  struct Block {
    uint64_t number;
    uint64_t occupied;  // 0 in a free slot
    uint32_t first;     // in nodes_
  };

  // Without a popcnt instruction to count on, std::popcount is a call into a library.
  static uint32_t count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
  }

  static size_t rank(const Block& block, uint64_t unit) {
    return block.first + count_bits(block.occupied & ((uint64_t{1} << unit % 64) - 1));
  }

  const NodeId* entry_of(Address address) const {
    const uint64_t unit = address.value() >> alignment_bits_;
    const Block& block = blocks_[slot_of(unit / 64)];
    const bool present = (block.occupied >> unit % 64 & 1) != 0;
    if (!present || unit << alignment_bits_ != address.value()) return nullptr;
    return &nodes_[rank(block, unit)];
  }

  // Runs of 16 blocks stay together in the table.
  size_t probe(uint64_t number, size_t attempt) const {
    const uint64_t hash = number / 16 * 0x9e3779b97f4a7c15;
    return ((hash >> hash_shift_) + number % 16 + attempt * (hash >> 20 | 1)) &
           (blocks_.size() - 1);
  }

  size_t slot_of(uint64_t number) const {
    for (size_t attempt = 0;; ++attempt) {
      const size_t slot = probe(number, attempt);
      if (blocks_[slot].number == number || blocks_[slot].occupied == 0) return slot;
    }
  }

  int alignment_bits_ = 0;
  int hash_shift_ = 0;
  FlatArray<Block> blocks_;
  FlatArray<NodeId> nodes_;
};

}  // namespace biopsy
