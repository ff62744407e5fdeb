#include "heap/columns/packed_column.h"

namespace biopsy {
namespace {

// Each group of numbers fills whole bytes of one word. Multiplying is quicker than shifting by a
// count that is not constant.
template <size_t kGroup>
void write_groups(std::span<const uint64_t> numbers, uint64_t mask, size_t width, char* out) {
  for (size_t first = 0; first < numbers.size(); first += kGroup, out += kGroup * width / 8) {
    uint64_t word = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i <= kGroup; ++i) {
      word = word * (mask + 1) + (numbers[first + kGroup - i] & mask);
    }
    std::memcpy(out, &word, sizeof word);
  }
}

}  // namespace

void PackedColumn::grow_to(size_t size) {
  while (size_ < size) push_back(0);
}

void PackedColumn::seal() {
  if (const size_t used = size_ % kBlock) {
    std::fill(pending_.begin() + used, pending_.end(), pending_[0]);
    pack();
  }
  blocks_.shrink_to(blocks_.size());
  bytes_.shrink_to(bytes_.size());
}

void PackedColumn::copy(size_t first, std::span<uint64_t> into) const {
  std::array<uint64_t, kBlock> numbers;
  while (!into.empty()) {
    unpack(blocks_[first / kBlock], numbers);
    const size_t count = std::min(into.size(), kBlock - first % kBlock);
    std::copy_n(numbers.begin() + first % kBlock, count, into.begin());
    into = into.subspan(count);
    first += count;
  }
}

void PackedColumn::pack() {
  uint64_t differing = 0;
#pragma GCC unroll 8
  for (const uint64_t number : pending_) differing |= number ^ pending_[0];
  bits_in_use_ |= differing | pending_[0];

  size_t width = std::bit_width(differing);
  width += -width % (width <= 16 ? 2 : width <= 32 ? 4 : 8);
  const uint64_t mask = kMasks[width];
  blocks_.push_back({pending_[0] & ~mask, widths_, static_cast<uint32_t>(width)});
  const size_t start = size_t{widths_} * (kBlock / 8);
  bytes_.grow_to(start + width * (kBlock / 8) + sizeof(uint64_t));
  char* out = &bytes_[start];
  widths_ += width;
  if (width > 32) {
    write_groups<1>(pending_, mask, width, out);
  } else if (width > 16) {
    write_groups<2>(pending_, mask, width, out);
  } else if (width > 0) {
    write_groups<4>(pending_, mask, width, out);
  }
}

void PackedColumn::unpack(Block block, std::array<uint64_t, kBlock>& numbers) const {
  if (block.width > 16) {
    for (size_t i = 0; i < kBlock; ++i) numbers[i] = read(block, i);
    return;
  }
  const uint64_t mask = kMasks[block.width];
  const char* in = start_of(block);
  for (size_t first = 0; first < kBlock; first += 4, in += block.width / 2) {
    uint64_t word = 0;
    std::memcpy(&word, in, sizeof word);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      numbers[first + i] = block.high_bits | (word & mask);
      word >>= block.width;
    }
  }
}

}  // namespace biopsy
