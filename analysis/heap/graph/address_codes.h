#pragma once

#include <array>
#include <vector>

#include "base/monitor.h"
#include "heap/graph/graph.h"

namespace biopsy {

class AddressIndex;

// Lets a reference wait for its target's number in the four bytes that the number will take. A
// code names one of a few zones of the address space, and a word in it.
class AddressCodes {
 public:
  // `position` is where the code will be kept, and must grow from call to call.
  uint32_t encode(Address address, size_t position) {
    const uint64_t zone = address.value() & ~kWordInZone;
    uint32_t slot = zone / kZoneBytes % kZones;
    if (zones_[slot] != (zone ^ kTaken)) [[unlikely]] {
      slot = find_slot(address, position);
    }
    return slot * kZoneWords + (address.value() & kWordInZone) / 8;
  }

  // Turns each code into its object, or kNoNode. Returns the positions of the latter, in order.
  std::vector<uint32_t> resolve(std::span<uint32_t> codes, const AddressIndex& index,
                                Monitor& monitor) const;

 private:
  static constexpr uint32_t kZones = 256;
  static constexpr uint32_t kZoneWords = 1 << 24;
  static constexpr uint64_t kZoneBytes = uint64_t{kZoneWords} * 8;
  static constexpr uint64_t kWordInZone = kZoneBytes - 8;
  static constexpr uint64_t kTaken = 8;  // tells zone 0 from a free slot

  // An address that has no zone, for being unaligned or far from all others.
  struct Stray {
    size_t position;
    Address address;
  };

  uint32_t find_slot(Address address, size_t position);
  void resolve_range(std::span<uint32_t> codes, size_t from, size_t to, const AddressIndex& index,
                     std::vector<uint32_t>& missing) const;

  std::array<uint64_t, kZones> zones_{};
  FlatArray<Stray> strays_;
};

}  // namespace biopsy
