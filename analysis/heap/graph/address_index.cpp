#include "heap/graph/address_index.h"

#include <algorithm>
#include <array>
#include <bit>

namespace biopsy {
namespace {

PackedColumn column_of(std::span<const Address> addresses) {
  PackedColumn column;
  for (const Address address : addresses) column.push_back(address.value());
  column.seal();
  return column;
}

}  // namespace

AddressIndex::AddressIndex(std::span<const Address> addresses)
    : AddressIndex(column_of(addresses)) {}

AddressIndex::AddressIndex(const PackedColumn& addresses)
    : alignment_bits_(std::countr_zero(addresses.bits_in_use() | uint64_t{1} << 63)),
      misaligned_((uint64_t{1} << alignment_bits_) - 1),
      distinct_(addresses.size()),
      pages_(16),
      blocks_(kPageBlocks) {
  bool is_in_rows = true;
  uint64_t last = 0;
  Block* page = nullptr;
  addresses.for_each([&](size_t node, uint64_t address) {
    const uint64_t unit = unit_of(Address(address));
    if (page == nullptr || unit / kPageUnits != last / kPageUnits) {
      const size_t first_block = add_page(unit / kPageUnits);
      page = &blocks_[first_block];
    }
    // Without branches, which would be guessed wrong at each block's end.
    Block& block = page[unit / kBlockUnits % kPageBlocks];
    const bool is_first = block.occupied == 0;
    const bool follows = unit - last - 1 < unit % kBlockUnits;
    is_in_rows = is_in_rows && is_first != follows;
    block.first += static_cast<uint32_t>(node) * static_cast<uint32_t>(is_first);
    block.occupied |= uint32_t{1} << unit % kBlockUnits;
    last = unit;
  });
  blocks_.shrink_to(blocks_.size());
  if (!is_in_rows) list_nodes(addresses);
}

size_t AddressIndex::add_page(uint64_t number) {
  if (blocks_.size() / kPageBlocks > pages_.size() / 4) {
    for (const Page& page : std::exchange(pages_, FlatArray<Page>(2 * pages_.size()))) {
      if (page.first_block != 0) pages_[slot_of(page.number)] = page;
    }
  }
  Page& page = pages_[slot_of(number)];
  if (page.first_block == 0) {
    page = {number, blocks_.size()};
    blocks_.grow_to(blocks_.size() + kPageBlocks);
  }
  return page.first_block;
}

void AddressIndex::list_nodes(const PackedColumn& addresses) {
  distinct_ = 0;
  for (Block& block : blocks_) {
    block.first = distinct_;
    distinct_ += count_bits(block.occupied);
  }
  FlatArray<NodeId> nodes(distinct_);
  for (size_t node = addresses.size(); node-- > 0;) nodes[find(Address(addresses[node]))] = node;
  nodes_ = std::move(nodes);
}

size_t AddressIndex::find_all(std::span<const Address> addresses, NodeId* found) const {
  // Taking each step for a whole group overlaps the waits for memory, and lets the compiler use
  // vectors for the last.
  constexpr size_t kGroup = 128;
  std::array<const Block*, kGroup> blocks{};
  std::array<uint32_t, kGroup> bits{};
  std::array<uint32_t, kGroup> occupied{};
  std::array<uint32_t, kGroup> places{};
  uint32_t missing = 0;
  for (; addresses.size() >= kGroup; addresses = addresses.subspan(kGroup), found += kGroup) {
    for (size_t i = 0; i < kGroup; ++i) {
      blocks[i] = &blocks_[block_of(addresses[i])];
      bits[i] = bit_of(addresses[i]);
      __builtin_prefetch(blocks[i]);
    }
    for (size_t i = 0; i < kGroup; ++i) {
      occupied[i] = blocks[i]->occupied;
      places[i] = blocks[i]->first;
    }
    for (size_t i = 0; i < kGroup; ++i) places[i] = place_of({occupied[i], places[i]}, bits[i]);
    for (const uint32_t place : places) missing += place == kNoNode ? 1 : 0;
    std::ranges::copy(places, found);
    for (size_t i = 0; !nodes_.empty() && i < kGroup; ++i) found[i] = node_at(found[i]);
  }
  for (const Address address : addresses) {
    *found = find(address);
    missing += *found++ == kNoNode ? 1 : 0;
  }
  return missing;
}

}  // namespace biopsy
