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

// 0 for no class.
uint64_t stride_of(const Group& group) {
  constexpr uint16_t kUnits[] = {
      1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
      36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
      584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};
  if (group.slots() == 1 && group.mapped_bytes() > 0) return group.mapped_bytes() - kUnit;
  return group.size_class() < std::size(kUnits) ? kUnits[group.size_class()] * kUnit : 0;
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

// Its state starts with a random word, which each page of records repeats. Gives the first page.
Address find_areas(const AllocatorSource& source) {
  for (const Variables& variables : source.variables) {
    const std::vector<uint64_t>& words = variables.words;
    for (size_t i = 0; i + 8 < words.size(); ++i) {
      if (words[i] >> 48 == 0) continue;
      for (const uint64_t first : {words[i + 7], words[i + 8]}) {  // after the page size, if any
        if (first == 0 || first % kPageBytes != 0 ||
            source.memory.try_read<uint64_t>(Address(first)) != words[i]) {
          continue;
        }
        return Address(first);
      }
    }
  }
  return {};
}

// The four bytes before a block lead to its group, and say how much of its slot it leaves unused.
uint64_t size_of_block(const Memory& memory, Address start) {
  struct Prefix {
    uint8_t is_far, slot_and_slack;
    uint16_t units;
  };
  constexpr uint64_t kSlackIsAtTheEnd = 5;
  const auto prefix = memory.try_read<Prefix>(start - sizeof(Prefix));
  if (start.value() % kUnit != 0 || !prefix || prefix->is_far != 0) return 0;
  const Address base = start - kUnit * prefix->units - kUnit;
  const auto group = memory.try_read<Group>(memory.try_read<Address>(base).value_or(Address()));
  const uint64_t slot = prefix->slot_and_slack & 0x1f;
  if (!group || group->memory != base || slot >= group->slots()) return 0;
  const Address end = base + kUnit + (slot + 1) * stride_of(*group) - sizeof(Prefix);
  uint64_t slack = prefix->slot_and_slack >> 5;
  if (slack == kSlackIsAtTheEnd) slack = memory.try_read<uint32_t>(end - 4).value_or(UINT32_MAX);
  // With the rounding that the others' sizes have.
  return end > start && end - start > slack ? end - start - slack + 4 : 0;
}

}  // namespace

std::optional<Census> read_musl(const AllocatorSource& source) {
  const Address first = find_areas(source);
  if (!first) return std::nullopt;
  return count(read_groups(source, first, source.memory.read<uint64_t>(first)));
}

BlockSizes blocks_of_musl(const AllocatorSource& source) {
  if (!find_areas(source)) return {};
  return [&memory = source.memory](Address start) { return size_of_block(memory, start); };
}

}  // namespace biopsy::native
