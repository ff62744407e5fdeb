#pragma once

#include <array>
#include <optional>

#include "crystal/gc/extent.h"

// The Boehm collector's own structures, as releases 7.6 to 8.2 lay them out for 64 bits.
namespace biopsy::crystal::gc {

inline constexpr uint64_t kPageBytes = 4096;   // HBLKSIZE
inline constexpr uint64_t kGranuleBytes = 16;  // small sizes are multiples of this
inline constexpr uint64_t kLargestSmallObject = kPageBytes / 2;
inline constexpr uint64_t kLargestObject = uint64_t{1} << 40;
inline constexpr uint64_t kFreeListsOfAKind = kLargestSmallObject / kGranuleBytes + 1;
inline constexpr uint64_t kPagesOfAnIndex = 1024;

enum Kind : uint8_t { kPointerFree, kNormal, kUncollectable, kBuiltInKinds };

// The start of `struct hblkhdr`.
struct BlockHeader {
  Address next, previous;
  Address block;
  uint8_t kind;
  uint8_t flags;
  uint16_t last_swept;  // the number of a collection
  uint64_t object_bytes;
  uint64_t descriptor;  // 0 if the objects hold no pointers

  bool is_free() const { return (flags & 4) != 0; }
  bool is_unmapped() const { return is_free() && (flags & 2) != 0; }
  uint64_t block_bytes() const { return (object_bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

  // Whether this is what the header of a block in use at `start` must look like.
  bool describes(Address start) const;
};

// `bottom_index`: the headers of 4 MiB of addresses.
struct PageIndex {
  struct Links {
    Address higher, lower;
    uint64_t key;  // the address, in units of 4 MiB
  };

  std::array<Address, kPagesOfAnIndex> headers;
  Links links;

  // The other entries are null, or count the pages back to the start of a large block.
  bool starts_block(size_t page) const { return headers[page].value() >= kPageBytes; }
  Address address_of(size_t page) const {
    return Address((links.key * kPagesOfAnIndex + page) * kPageBytes);
  }
};

struct Tables {
  const Module* module = nullptr;                 // libgc, or the executable that it is linked into
  Address lowest_index;                           // a PageIndex
  std::array<Address, kBuiltInKinds> free_lists;  // for each kind, a list for each size
};

// Finds the tables among the globals by their shape, so it needs no symbols. Nothing if the
// program has no such collector, or one that is laid out in another way.
std::optional<Tables> find_tables(const Memory& memory, const Modules& modules);

// The same, but throws an Error that says what to do.
Tables require_tables(const Memory& memory, const Modules& modules);

}  // namespace biopsy::crystal::gc
