#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "heap/columns/flat_array.h"

namespace biopsy {

// Up to 2^32 numbers that are appended, then sealed, then read in any order. Each block keeps only
// the low bits in which its numbers differ, which is a byte or two for what neighbours in a heap
// have.
class PackedColumn {
 public:
  static constexpr size_t kBlock = 128;

  size_t size() const { return size_; }

  void push_back(uint64_t number) {
    pending_[size_++ % kBlock] = number;
    if (size_ % kBlock == 0) pack();
  }

  // Appends zeros.
  void grow_to(size_t size);

  void seal();

  uint64_t operator[](size_t index) const { return read(blocks_[index / kBlock], index % kBlock); }

  // The numbers at `index` and after it.
  std::pair<uint64_t, uint64_t> pair_at(size_t index) const {
    const Block& block = blocks_[index / kBlock];
    if (index % kBlock == kBlock - 1 || block.width > kWidestPair) [[unlikely]] {
      return {(*this)[index], (*this)[index + 1]};
    }
    const uint64_t word = word_at(block, index % kBlock);
    const uint64_t mask = kMasks[block.width];
    return {block.high_bits | (word & mask), block.high_bits | (word >> block.width & mask)};
  }

  void prefetch(size_t index) const {
    const Block& block = blocks_[index / kBlock];
    biopsy::prefetch(start_of(block) + index % kBlock * block.width / 8);
  }

  // Calls visit(index, number) in order, which is quicker than asking for each.
  void for_each(auto visit) const {
    std::array<uint64_t, kBlock> numbers;
    for (size_t first = 0; first < size_; first += kBlock) {
      unpack(blocks_[first / kBlock], numbers);
      const size_t count = std::min(kBlock, size_ - first);
      for (size_t i = 0; i < count; ++i) visit(first + i, numbers[i]);
    }
  }

  // Fills `into` with the numbers from `first` on.
  void copy(size_t first, std::span<uint64_t> into) const;

  // All its numbers, ORed.
  uint64_t bits_in_use() const { return bits_in_use_; }

 private:
  static_assert(std::endian::native == std::endian::little);

  static constexpr uint32_t kWidestPair = 28;  // that one word holds, wherever it starts in a byte

  struct Block {
    uint64_t high_bits;
    uint32_t widths_before;  // summed over the earlier blocks
    uint32_t width;          // in bits
  };

  static constexpr std::array<uint64_t, 65> kMasks = [] {
    std::array<uint64_t, 65> masks{};
    for (size_t width = 1; width < masks.size(); ++width) masks[width] = masks[width - 1] * 2 + 1;
    return masks;
  }();

  const char* start_of(const Block& block) const {
    return bytes_.begin() + size_t{block.widths_before} * (kBlock / 8);
  }

  uint64_t word_at(const Block& block, size_t index) const {
    const size_t bit = index * block.width;
    uint64_t word = 0;
    std::memcpy(&word, start_of(block) + bit / 8, sizeof word);
    return word >> bit % 8;
  }

  uint64_t read(const Block& block, size_t index) const {
    return block.high_bits | (word_at(block, index) & kMasks[block.width]);
  }

  void pack();
  void unpack(Block block, std::array<uint64_t, kBlock>& numbers) const;

  FlatArray<Block> blocks_;
  FlatArray<char> bytes_;  // with room for a word after the last block's
  uint32_t widths_ = 0;
  size_t size_ = 0;
  uint64_t bits_in_use_ = 0;
  std::array<uint64_t, kBlock> pending_{};
};

}  // namespace biopsy
