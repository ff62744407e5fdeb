// jemalloc 5: a radix tree leads from each page to the record of its extent. What is in use is
// counted as stats.allocated counts it.

#include <algorithm>
#include <bit>
#include <utility>

#include "malloc/census.h"

namespace biopsy::native {
namespace {

constexpr uint64_t kRecordMask = 0x0000'ffff'ffff'ffc0;
constexpr size_t kSizeClasses = 232;

// Its page is fixed when it is built, and for arm64 is often larger than the kernel's.
constexpr uint64_t kPageSizes[] = {4096, 65'536, 16'384};

// Both of the root and of a leaf, which share the 48 bits of an address.
size_t level_entries(uint64_t page_bytes) {
  return size_t{1} << (48 - std::countr_zero(page_bytes)) / 2;
}

struct Record {
  uint64_t bits;
  Address address;  // a large allocation starts somewhere in its first page
  uint64_t size_and_serial;
};

struct Extent : Record {
  uint64_t size_class;  // from the tree
  uint64_t page_bytes;

  Address start() const { return address - address.value() % page_bytes; }
  uint64_t page() const { return address.value() / page_bytes; }
  uint64_t bytes() const { return size_and_serial / page_bytes * page_bytes; }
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
std::vector<Extent> read_leaf(const AllocatorSource& source, Address leaf, uint64_t page_bytes,
                              size_t most) {
  const size_t pages = level_entries(page_bytes);
  std::vector<Extent> extents;
  std::vector<uint64_t> entries(4096);
  uint64_t last = 0;
  for (size_t page = 0; page < pages && extents.size() < most; ++page) {
    if (page % entries.size() == 0) {
      source.monitor.check();
      const auto bytes = std::as_writable_bytes(std::span(entries));
      if (source.memory.read_some(leaf + page * sizeof last, bytes) != bytes.size()) break;
    }
    const uint64_t entry = entries[page % entries.size()];
    if (std::exchange(last, entry) == entry || (entry & kRecordMask) == 0) continue;
    const auto record = source.memory.try_read<Record>(Address(entry & kRecordMask));
    if (!record) continue;
    const Extent extent{*record, entry >> 48, page_bytes};
    if (extent.page() % pages != page) continue;
    if (extent.bytes() > 0 && extent.bytes() <= source.most_bytes) extents.push_back(extent);
  }
  return extents;
}

size_t next_set(std::span<const uint64_t> words, size_t at) {
  const auto is_set = [](uint64_t word) { return word != 0; };
  return std::find_if(words.begin() + static_cast<ptrdiff_t>(at) + 1, words.end(), is_set) -
         words.begin();
}

// Half of the root is all zeros: the upper on x86-64, the lower on arm64. The leaf beside that half
// tells its own place in the root.
std::vector<Address> find_leaves(const AllocatorSource& source, std::span<const uint64_t> words,
                                 uint64_t page_bytes) {
  const size_t entries = level_entries(page_bytes);
  for (size_t at = 0, last = 0, next = 0; at < words.size(); last = at, at = next) {
    next = next_set(words, at);
    if (words[at] == 0 || std::max(at - last, next - at) <= entries / 2) continue;
    for (const Extent& extent : read_leaf(source, Address(words[at]), page_bytes, 1)) {
      const size_t index = extent.page() / entries;
      if (index > at || index >= entries) continue;
      const size_t count = index < entries / 2 ? index + 1 : entries;
      std::vector<Address> leaves;
      for (size_t each = at - index; each < std::min(at - index + count, words.size()); ++each) {
        if (words[each] != 0) leaves.emplace_back(words[each]);
      }
      return leaves;
    }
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
  const uint64_t free_mask = extent.page_bytes / 4 - 1;  // it can count a page of 8-byte slots
  const uint64_t free = extent.is_slab() ? extent.bits >> layout.free_slots & free_mask : 0;
  const uint64_t padding = extent.bytes() - slots * size;
  if (free > slots || padding > (extent.is_slab() ? 0 : extent.page_bytes)) return false;
  census.add_in_use(arena(), (slots - free) * size);
  census.add_sizes(size, slots - free);
  if (free > 0) {
    census.add_free({extent.start(), extent.bytes(), (slots - free) * size, size, arena()});
  }
  return true;
}

std::vector<Extent> read_extents(const AllocatorSource& source) {
  std::vector<Extent> extents;
  for (const uint64_t page_bytes : kPageSizes) {
    const uint64_t most_leaves = source.most_bytes / (level_entries(page_bytes) * sizeof(Address));
    for (const Variables& variables : source.variables) {
      const std::vector<Address> leaves = find_leaves(source, variables.words, page_bytes);
      if (leaves.size() > most_leaves) continue;
      for (const Address leaf : leaves) {
        std::ranges::copy(read_leaf(source, leaf, page_bytes, SIZE_MAX),
                          std::back_inserter(extents));
      }
    }
    if (!extents.empty()) break;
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
