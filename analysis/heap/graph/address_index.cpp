#include "heap/graph/address_index.h"

#include <algorithm>
#include <array>

namespace biopsy {

AddressIndex::AddressIndex(std::span<const Address> addresses) {
  uint64_t all_bits = uint64_t{1} << 63;
  for (const Address address : addresses) all_bits |= address.value();
  alignment_bits_ = std::countr_zero(all_bits);
  const auto unit_of = [&](size_t node) { return addresses[node].value() >> alignment_bits_; };

  size_t most_blocks = 2;
  for (size_t node = 1; node < addresses.size(); ++node) {
    most_blocks += unit_of(node) / 64 != unit_of(node - 1) / 64 ? 1 : 0;
  }
  blocks_.grow_to(std::bit_ceil(most_blocks + most_blocks / 2));
  hash_shift_ = 64 - std::countr_zero(blocks_.size());

  for (size_t node = 0; node < addresses.size(); ++node) {
    const uint64_t unit = unit_of(node);
    Block& block = blocks_[slot_of(unit / 64)];
    block.number = unit / 64;
    block.occupied |= uint64_t{1} << unit % 64;
  }
  uint32_t distinct = 0;
  for (Block& block : blocks_) {
    block.first = distinct;
    distinct += count_bits(block.occupied);
  }
  nodes_.grow_to(distinct);
  for (size_t node = addresses.size(); node-- > 0;) {
    const uint64_t unit = unit_of(node);
    nodes_[rank(blocks_[slot_of(unit / 64)], unit)] = static_cast<NodeId>(node);
  }
}

size_t AddressIndex::find_all(std::span<const Address> addresses, NodeId* found) const {
  // A lookup misses the cache twice. Taking each step for a whole group overlaps the waits.
  std::array<const NodeId*, 64> entries{};
  size_t missing = 0;
  while (!addresses.empty()) {
    const size_t count = std::min(addresses.size(), entries.size());
    for (const Address address : addresses.first(count)) {
      const uint64_t number = (address.value() >> alignment_bits_) / 64;
      __builtin_prefetch(&blocks_[probe(number, 0)]);
      __builtin_prefetch(&blocks_[probe(number, 1)]);
    }
    for (size_t i = 0; i < count; ++i) {
      entries[i] = entry_of(addresses[i]);
      __builtin_prefetch(entries[i]);
    }
    for (size_t i = 0; i < count; ++i) {
      missing += entries[i] == nullptr ? 1 : 0;
      *found++ = entries[i] == nullptr ? kNoNode : *entries[i];
    }
    addresses = addresses.subspan(count);
  }
  return missing;
}

}  // namespace biopsy
