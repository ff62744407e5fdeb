#include "heap/address_index.h"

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

}  // namespace biopsy
