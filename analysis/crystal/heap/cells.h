#pragma once

#include <span>

#include "crystal/gc/blocks.h"
#include "heap/graph.h"

namespace biopsy::crystal {

// Every slot of every block has a number, in address order.
using CellId = uint32_t;
inline constexpr CellId kNoCell = UINT32_MAX;

// A word that points into a cell.
struct Link {
  static constexpr uint32_t kFarthestWord = (1 << 29) - 1;

  CellId target = kNoCell;
  uint32_t word : 29 = 0;  // its place in what holds it
  uint32_t is_interior : 1 = 0;
  uint32_t follows_size : 1 = 0;  // as a Slice's pointer does
  uint32_t follows_code : 1 = 0;  // as a Proc's closure does

  uint64_t offset() const { return word * gc::kWordBytes; }
};

// What one slot says of itself.
struct Cell {
  uint32_t type_id;  // of the class that it could be an instance of, or 0
  uint32_t length;   // if so, a String's bytes or a container's items
  uint32_t first_link;
  uint32_t block;
};

// The heap without its content: a few bytes for each slot and each pointer, so that a large heap is
// never held twice on the machine.
class Cells {
 public:
  // `blocks` must outlive this.
  explicit Cells(const gc::Blocks& blocks);

  CellId count() const { return first_cells_.back(); }
  const Cell& operator[](CellId cell) const { return cells_[cell]; }
  CellId first_of(size_t block) const { return first_cells_[block]; }
  const gc::Blocks& blocks() const { return blocks_; }
  const gc::Block& block(CellId cell) const { return blocks_.all()[cells_[cell].block]; }
  Address address(CellId cell) const {
    return block(cell).slot(cell - first_cells_[cells_[cell].block]);
  }
  std::span<const Link> links(CellId cell) const {
    return links_.slice(cells_[cell].first_link, cells_[cell + 1].first_link);
  }

  // Has no target unless `word` points into a slot in use. `previous` is the word before it.
  Link link_to(Address word, Address previous = {}) const {
    const uint32_t number = blocks_.block_at(word);
    if (number == gc::Blocks::kNone) return {};
    const gc::Block& block = blocks_.all()[number];
    uint64_t inside = word - block.start;
    uint32_t slot = 0;
    if (block.object_bytes <= gc::kLargestSmallObject) {
      slot = static_cast<uint32_t>(inside) / static_cast<uint32_t>(block.object_bytes);
      inside -= slot * block.object_bytes;
    }
    const CellId cell = first_cells_[number] + slot;
    if (inside >= block.object_bytes || cell >= first_cells_[number + 1] || block.is_free[slot]) {
      return {};
    }
    const auto size = static_cast<uint32_t>(previous.value());
    return {.target = cell,
            .is_interior = inside != 0,
            .follows_size = size > 0 && size <= block.object_bytes - inside};
  }

  // The starts and the hashes of the cells that could be small Strings, one after another.
  FlatArray<char> texts;
  FlatArray<uint64_t> hashes;

 private:
  friend class Scanner;

  const gc::Blocks& blocks_;
  std::vector<CellId> first_cells_;  // of each block, and then their count
  FlatArray<Cell> cells_;            // and one more, which ends the last one's links
  FlatArray<Link> links_;
};

// How much of a String of `length` bytes is in Cells::texts: enough to finish a character.
inline uint32_t kept_text_bytes(uint32_t length, const HeapColumns& columns) {
  return columns.labels ? std::min<uint64_t>(length, uint64_t{columns.text_bytes} + 4) : 0;
}

}  // namespace biopsy::crystal
