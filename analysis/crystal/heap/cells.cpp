#include "crystal/heap/cells.h"

namespace biopsy::crystal {

Cells::Cells(const gc::Blocks& blocks) : blocks_(blocks) {
  constexpr uint64_t kMostCells = 4'000'000'000;
  constexpr uint16_t kFree = gc::kPageBytes;
  uint64_t count = 0;
  places_.reserve(blocks.all().size() + 1);
  for (const gc::Block& block : blocks.all()) {
    Place place{.first = static_cast<CellId>(count)};
    const uint64_t slots = block.slots();
    if (block.object_bytes <= gc::kLargestSmallObject) {
      place.small_bytes = block.object_bytes;
      place.reciprocal = UINT32_MAX / place.small_bytes + 1;
    }
    if (block.is_free.none()) {
      count += slots;
    } else {
      place.ranks = ranks_.size();
      for (uint64_t slot = 0; slot < slots; ++slot) {
        ranks_.push_back(block.is_free[slot] ? kFree : count++ - place.first);
      }
      ranks_.push_back(kFree);  // the unusable end
    }
    places_.push_back(place);
    if (std::max(count, ranks_.size()) > kMostCells) {
      throw Error("the heap has more than 4 billion slots, which is past biopsy's limit.");
    }
  }
  places_.push_back({.first = static_cast<CellId>(count)});
  cells_.grow_to(count + 1);
}

size_t Cells::block_number(CellId cell) const {
  return std::ranges::upper_bound(places_, cell, {}, &Place::first) - places_.begin() - 1;
}

Address Cells::address(CellId cell, size_t block) const {
  const Place& place = places_[block];
  const uint32_t rank = cell - place.first;
  uint64_t slot = rank;
  while (place.ranks != kFull && ranks_[place.ranks + slot] != rank) ++slot;
  return blocks_.all()[block].slot(slot);
}

}  // namespace biopsy::crystal
