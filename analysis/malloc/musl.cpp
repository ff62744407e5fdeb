// musl's malloc, from 1.2.1 on: pages of records, each of which describes a group of equal slots.

#include <unordered_set>

#include "malloc/census.h"

namespace biopsy::native {
namespace {

constexpr uint64_t kUnit = 16;  // also the header of a group

struct Group {
  Address previous, next, memory;
  uint32_t available, freed;
  uint64_t bits;

  uint64_t slots() const { return (bits & 0x1f) + 1; }
  uint64_t size_class() const { return bits >> 6 & 0x3f; }
  uint64_t mapped_bytes() const { return (bits >> 12) * kPageBytes; }  // 0 inside another's slot
};

struct Area {
  uint64_t secret;
  Address next;
  uint32_t count;
  Group groups[(kPageBytes - 24) / sizeof(Group)];
};

// From class 12 on, as many units as let 7, 6, 5 or 4 slots fit in a power of two. 0 for no class.
uint64_t stride_of(const Group& group) {
  constexpr uint64_t kSmallest[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15};
  constexpr uint64_t kClasses = 48;
  const uint64_t index = group.size_class();
  if (group.slots() == 1 && group.mapped_bytes() > 0) return group.mapped_bytes() - kUnit;
  if (index < std::size(kSmallest)) return kSmallest[index] * kUnit;
  return index < kClasses ? ((uint64_t{16} << index / 4) - 1) / (7 - index % 4) * kUnit : 0;
}

std::vector<Group> read_groups(const AllocatorSource& source, Address first, uint64_t secret) {
  std::vector<Group> groups;
  std::unordered_set<Address> seen;
  for (Address at = first; at;) {
    source.monitor.check();
    const auto area = source.memory.try_read<Area>(at);
    if (!area || area->secret != secret || !seen.insert(at).second) {
      throw Inconsistent("its list of groups is torn");
    }
    for (const Group& group : area->groups) {
      if (group.memory && group.mapped_bytes() <= source.most_bytes) groups.push_back(group);
    }
    at = area->next;
  }
  return groups;
}

Census count(const std::vector<Group>& groups) {
  Census census("musl");
  const size_t arena = census.arena_named("main");
  std::unordered_set<Address> nested;
  for (const Group& group : groups) {
    if (group.mapped_bytes() == 0) nested.insert(group.memory);
  }
  for (const Group& group : groups) {
    const uint64_t stride = stride_of(group);
    for (uint64_t slot = 0; slot < group.slots() && stride > 0; ++slot) {
      const Address start = group.memory + kUnit + slot * stride;
      if (((group.available | group.freed) >> slot & 1) != 0) {
        census.add_free({start, stride, 0, stride, arena});
      } else if (!nested.contains(start)) {
        census.add_in_use(arena, stride);
        census.add_sizes(stride, 1);
      }
    }
  }
  return census;
}

}  // namespace

// Its state starts with a random word, which each page of records repeats.
std::optional<Census> read_musl(const AllocatorSource& source) {
  for (const Variables& variables : source.variables) {
    const std::vector<uint64_t>& words = variables.words;
    for (size_t i = 0; i + 8 < words.size(); ++i) {
      if (words[i] >> 48 == 0) continue;
      for (const uint64_t first : {words[i + 7], words[i + 8]}) {  // after the page size, if any
        if (first == 0 || first % kPageBytes != 0 ||
            source.memory.try_read<uint64_t>(Address(first)) != words[i]) {
          continue;
        }
        return count(read_groups(source, Address(first), words[i]));
      }
    }
  }
  return std::nullopt;
}

}  // namespace biopsy::native
