#pragma once

#include <cstdint>

#include "heap/columns/flat_array.h"

namespace biopsy {

// Without a popcnt instruction to count on, std::popcount is a call into a library.
inline uint32_t count_bits(uint32_t bits) {
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

// A set of numbers below a limit, which can tell each member's place among the others.
class BitSet {
 public:
  BitSet() = default;
  explicit BitSet(size_t limit) { grow_to(limit); }

  void grow_to(size_t limit) { words_.grow_to(limit / 32 + 1); }

  bool contains(size_t number) const { return (words_[number / 32] >> number % 32 & 1) != 0; }
  void insert(size_t number) { words_[number / 32] |= uint32_t{1} << number % 32; }

  // 32 numbers each, the lowest in the lowest bit.
  std::span<uint32_t> words() { return {words_.begin(), words_.size()}; }

  // How many members it has. Call it between the last insert() and the first rank().
  uint32_t count() {
    ranks_.grow_to(words_.size());
    uint32_t members = 0;
    for (size_t i = 0; i < words_.size(); ++i) {
      ranks_[i] = members;
      members += count_bits(words_[i]);
    }
    return members;
  }

  // How many members are lower.
  uint32_t rank(size_t number) const {
    return ranks_[number / 32] + count_bits(words_[number / 32] & ((1U << number % 32) - 1));
  }

 private:
  FlatArray<uint32_t> words_;
  FlatArray<uint32_t> ranks_;
};

}  // namespace biopsy
