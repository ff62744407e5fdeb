#pragma once

#include <algorithm>
#include <span>

#include "crystal/gc/blocks.h"
#include "crystal/heap/classes.h"
#include "heap/graph/graph.h"

namespace biopsy::crystal {

// Every slot in use has a number, in address order, which is also its number in the graph.
using CellId = NodeId;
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
  static constexpr uint32_t kLong = (1 << (32 - kTypeIdBits)) - 1;

  uint32_t type_id : kTypeIdBits;            // of the class that it could be an instance of, or 0
  uint32_t short_length : 32 - kTypeIdBits;  // Cells::length(), or kLong
  uint32_t first_link;
};

// The heap without its content: a few bytes for each slot and each pointer, so that a large heap is
// never held twice on the machine.
class Cells {
 public:
  // `blocks` must outlive this.
  explicit Cells(const gc::Blocks& blocks);

  CellId count() const { return places_.back().first; }
  size_t link_count() const { return links_.size(); }
  const Cell& operator[](CellId cell) const { return cells_[cell]; }
  CellId first_of(size_t block) const { return places_[block].first; }
  const gc::Blocks& blocks() const { return blocks_; }

  // Whether a cell of the block could be of a class whose size is unknown.
  bool has_unsized(size_t block) const { return has_unsized_[block] != 0; }

  // These are searches.
  size_t block_number(CellId cell) const;
  const gc::Block& block(CellId cell) const { return blocks_.all()[block_number(cell)]; }

  // `block` is its block_number().
  Address address(CellId cell, size_t block) const;

  // Of a cell with a type id: a String's bytes or a container's items.
  uint32_t length(CellId cell) const {
    if (cells_[cell].short_length != Cell::kLong) return cells_[cell].short_length;
    return std::ranges::lower_bound(long_lengths_, cell, {}, &LongLength::cell)->length;
  }

  std::span<const Link> links(CellId cell) const {
    return links_.slice(cells_[cell].first_link, cells_[cell + 1].first_link);
  }

  // Has no target unless `word` points into a slot in use. `previous` is the word before it, and
  // `place` its number in what holds it.
  [[gnu::always_inline]] Link link_to(Address word, Address previous = {},
                                      uint64_t place = 0) const {
    const uint32_t number = blocks_.block_at(word);
    if (number == gc::Blocks::kNone) return {};
    const Place& block = places_[number];
    CellId cell = block.first;
    uint64_t bytes = block.small_bytes;
    uint64_t inside = word.value() % gc::kPageBytes;
    if (bytes == 0) {
      bytes = blocks_.all()[number].object_bytes;
      inside = word - blocks_.all()[number].start;
      if (inside >= bytes) return {};
    } else {
      const uint32_t slot = inside * block.reciprocal >> 32;
      inside -= slot * bytes;
      cell += block.ranks == kFull ? slot : ranks_[block.ranks + slot];
    }
    if (cell >= places_[number + 1].first) return {};
    const auto size = static_cast<uint32_t>(previous.value());
    return {.target = cell,
            .word = static_cast<uint32_t>(std::min<uint64_t>(place, Link::kFarthestWord)),
            .is_interior = inside != 0,
            .follows_size = size > 0 && size <= bytes - inside};
  }

  // The starts and the hashes of the cells that could be small Strings, one after another.
  FlatArray<char> texts;
  FlatArray<uint64_t> hashes;

 private:
  friend class Scanner;

  static constexpr uint32_t kFull = UINT32_MAX;

  // As much of a block as a pointer into it needs, since those come in no order.
  struct Place {
    CellId first = 0;
    uint32_t small_bytes = 0;  // 0 for a large object
    uint32_t reciprocal = 0;   // 2^32 / small_bytes, rounded up
    uint32_t ranks = kFull;    // where its slots start in ranks_, if some are free
  };

  struct LongLength {
    CellId cell;
    uint32_t length;
  };

  const gc::Blocks& blocks_;
  std::vector<Place> places_;  // by block, and one more
  std::vector<uint8_t> has_unsized_ = std::vector<uint8_t>(blocks_.all().size());
  FlatArray<uint16_t> ranks_;  // a slot's place among its block's cells; past them if it is free
  FlatArray<Cell> cells_;      // and one more, which ends the last one's links
  FlatArray<Link> links_;
  FlatArray<LongLength> long_lengths_;  // in the order of cells
};

// How much of a String of `length` bytes is in Cells::texts: enough to finish a character.
inline uint32_t kept_text_bytes(uint32_t length, const HeapColumns& columns) {
  return columns.labels ? std::min<uint64_t>(length, uint64_t{columns.text_bytes} + 4) : 0;
}

}  // namespace biopsy::crystal
