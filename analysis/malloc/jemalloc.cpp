// jemalloc 5: a radix tree leads from each page to the record of its extent. What is in use is
// counted as stats.allocated counts it.

#include <algorithm>
#include <utility>

#include "malloc/census.h"

namespace biopsy::native {
namespace {

constexpr size_t kLevelEntries = 1 << 18;  // both of the root and of a leaf
constexpr int kLeafShift = 30;
constexpr uint64_t kRecordMask = 0x0000'ffff'ffff'ffc0;
constexpr size_t kSizeClasses = 232;

struct Extent {
  uint64_t bits;
  Address address;  // a large allocation starts somewhere in its first page
  uint64_t size_and_serial;
  uint64_t size_class;  // this one is from the tree

  Address start() const { return address - address.value() % kPageBytes; }
  uint64_t bytes() const { return size_and_serial / kPageBytes * kPageBytes; }
  uint64_t arena() const { return bits & 0xfff; }
  bool is_slab() const { return (bits >> 12 & 1) != 0; }
};

struct BitLayout {
  int state, state_mask, size_class, free_slots;
};

constexpr BitLayout kLayouts[] = {{17, 7, 20, 28}, {16, 3, 18, 26}};  // 5.3, and 5.1 and 5.2
constexpr uint64_t kActive = 0, kMuzzy = 2;  // with "dirty" between; later states have no pages

// Four classes to each doubling.
uint64_t bytes_of_class(uint64_t index) {
  if (index <= 4) return index == 0 ? 8 : index * 16;
  const uint64_t base = uint64_t{64} << (index - 5) / 4;
  return base + base / 4 * ((index - 5) % 4 + 1);
}

// Each extent whose first page the leaf covers.
std::vector<Extent> read_leaf(const AllocatorSource& source, Address leaf, size_t most) {
  std::vector<Extent> extents;
  std::vector<uint64_t> entries(4096);
  uint64_t last = 0;
  for (size_t page = 0; page < kLevelEntries && extents.size() < most; ++page) {
    if (page % entries.size() == 0) {
      source.monitor.check();
      const auto bytes = std::as_writable_bytes(std::span(entries));
      if (source.memory.read_some(leaf + page * sizeof last, bytes) != bytes.size()) break;
    }
    const uint64_t entry = entries[page % entries.size()];
    if (std::exchange(last, entry) == entry || (entry & kRecordMask) == 0) continue;
    auto extent = source.memory.try_read<Extent>(Address(entry & kRecordMask));
    if (!extent || extent->start().value() / kPageBytes % kLevelEntries != page) continue;
    extent->size_class = entry >> 48;
    if (extent->bytes() > 0 && extent->bytes() <= source.most_bytes) extents.push_back(*extent);
  }
  return extents;
}

// The upper half of the root is for the kernel's addresses, and so all zeros. The last leaf before
// that tells its own place in the root.
std::vector<Address> find_leaves(const AllocatorSource& source, const Variables& variables) {
  const std::vector<uint64_t>& words = variables.words;
  for (auto at = words.begin(); at != words.end();) {
    const auto next = std::find_if(at + 1, words.end(), [](uint64_t word) { return word != 0; });
    if (*at != 0 && static_cast<size_t>(next - at) > kLevelEntries / 2) {
      for (const Extent& extent : read_leaf(source, Address(*at), 1)) {
        const auto index = static_cast<ptrdiff_t>(extent.start().value() >> kLeafShift);
        if (index > at - words.begin()) continue;
        std::vector<Address> leaves;
        for (const uint64_t word : std::span(at - index, at + 1)) {
          if (word != 0) leaves.emplace_back(word);
        }
        return leaves;
      }
    }
    at = next;
  }
  return {};
}

// Adds nothing, and gives false, if the extent contradicts the layout.
bool add(const Extent& extent, const BitLayout& layout, Census& census) {
  const uint64_t state = extent.bits >> layout.state & layout.state_mask;
  if (state > kMuzzy) return true;
  const auto arena = [&] { return census.arena_named(std::to_string(extent.arena())); };
  if (state != kActive) {
    census.add_free({extent.start(), extent.bytes(), 0, extent.bytes(), arena()});
    return true;
  }
  if ((extent.bits >> layout.size_class & 0xff) != extent.size_class) return false;
  if (extent.size_class >= kSizeClasses) return true;  // it is just being made or given back
  const uint64_t size = bytes_of_class(extent.size_class);
  const uint64_t slots = extent.is_slab() ? extent.bytes() / size : 1;
  const uint64_t free = extent.is_slab() ? extent.bits >> layout.free_slots & 0x3ff : 0;
  const uint64_t padding = extent.bytes() - slots * size;
  if (free > slots || padding > (extent.is_slab() ? 0 : kPageBytes)) return false;
  census.add_in_use(arena(), (slots - free) * size);
  census.add_sizes(size, slots - free);
  if (free > 0) {
    census.add_free({extent.start(), extent.bytes(), (slots - free) * size, size, arena()});
  }
  return true;
}

std::vector<Extent> read_extents(const AllocatorSource& source) {
  std::vector<Extent> extents;
  for (const Variables& variables : source.variables) {
    const std::vector<Address> leaves = find_leaves(source, variables);
    if (leaves.size() > source.most_bytes / (kLevelEntries * sizeof(Address))) continue;
    for (const Address leaf : leaves) {
      std::ranges::copy(read_leaf(source, leaf, SIZE_MAX), std::back_inserter(extents));
    }
  }
  return extents;
}

}  // namespace

// The tree has no class for an extent that is not in use.
BlockSizes blocks_of_jemalloc(const AllocatorSource& source) {
  std::vector<Extent> extents = read_extents(source);
  if (extents.empty()) return {};
  std::ranges::sort(extents, {}, &Extent::address);
  return [extents = std::move(extents)](Address start) -> uint64_t {
    const auto after = std::ranges::upper_bound(extents, start, {}, &Extent::address);
    if (after == extents.begin() || std::prev(after)->size_class >= kSizeClasses) return 0;
    const Extent& extent = *std::prev(after);
    const uint64_t size = bytes_of_class(extent.size_class);
    const uint64_t offset = start - extent.address;
    const bool is_start = extent.is_slab() ? offset % size == 0 : offset == 0;
    return is_start && offset + size <= extent.bytes() ? size : 0;
  };
}

std::optional<Census> read_jemalloc(const AllocatorSource& source) {
  constexpr size_t kMostTornPart = 50;  // a thread may be changing an extent at any instant
  const std::vector<Extent> extents = read_extents(source);
  if (extents.empty()) return std::nullopt;
  for (const BitLayout& layout : kLayouts) {
    Census census("jemalloc");
    size_t slabs = 0;
    size_t misfits = 0;
    for (const Extent& extent : extents) {
      const bool is_active = (extent.bits >> layout.state & layout.state_mask) == kActive;
      const bool fits = add(extent, layout, census);
      misfits += fits ? 0 : 1;
      slabs += fits && is_active && extent.is_slab() ? 1 : 0;
    }
    if (slabs > 0 && misfits <= slabs / kMostTornPart) return census;
  }
  throw Inconsistent("its extents are not those of jemalloc 5.1 to 5.3 with the usual sizes");
}

}  // namespace biopsy::native
