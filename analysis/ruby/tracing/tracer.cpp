#include "ruby/tracing/tracer.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostDataBytes = 64 << 10;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kEntryCountOffset = 16;  // in st_table, which is public

// The start of objspace's traceobj_arg, which is the same from 2.7 to 4.0.
struct TracerHead {
  int32_t running;
  int32_t keeps_remains;
  Address on_allocation;
  Address on_free;
  Address sites;
};

// 4.0 keeps an object's data type a word later, and flags in its lowest bits.
bool is_trace_point(const Memory& memory, Address object) {
  constexpr uint64_t kTypeMask = 0x1f;
  constexpr uint64_t kData = 0x0c;
  const auto words = memory.try_read<std::array<uint64_t, 4>>(object);
  if (!words || ((*words)[0] & kTypeMask) != kData) return false;
  return std::ranges::any_of(std::span(*words).last(2), [&](uint64_t type) {
    const auto name = memory.try_read<Address>(Address(type & ~uint64_t{7}));
    return name && memory.read_c_string(*name, 16) == "tracepoint";
  });
}

// Its zeroed variables may run on into the page after the file's.
std::vector<Address> variables_of_objspace(const Target& target) {
  std::vector<Address> words;
  for (const Mapping& mapping : target.mappings()) {
    if (!mapping.writable || !mapping.path.ends_with("/objspace.so")) continue;
    std::vector<Address> more((std::min(mapping.size(), kMostDataBytes) + kPageBytes) /
                              sizeof(Address));
    more.resize(target.read_some(mapping.start, std::as_writable_bytes(std::span(more))) /
                sizeof(Address));
    words.insert(words.end(), more.begin(), more.end());
  }
  return words;
}

// A trace point keeps its function just before its argument, in the object itself from 3.3 on.
Address find_recorder(const Memory& memory, Address trace_point, Address argument) {
  constexpr uint64_t kDataOffset = 32;
  constexpr uint64_t kMostBytes = 96;
  const Address data = memory.try_read<Address>(trace_point + kDataOffset).value_or(Address());
  for (const Address start : {trace_point + kDataOffset, data}) {
    for (Address at = start; at < start + kMostBytes; at = at + sizeof at) {
      if (memory.try_read<Address>(at + sizeof at) == argument) return at;
    }
  }
  return {};
}

}  // namespace

// The variable that points to it has no symbol in a stripped build, so it is found by its shape.
Tracer read_tracer(const Target& target) {
  for (const Address word : variables_of_objspace(target)) {
    const auto head = word ? target.try_read<TracerHead>(word) : std::nullopt;
    if (!head || head->running < 0 || (head->keeps_remains & ~1) != 0) continue;
    if (!is_trace_point(target, head->on_allocation) || !is_trace_point(target, head->on_free)) {
      continue;
    }
    if (const auto sites = target.try_read<uint64_t>(head->sites + kEntryCountOffset)) {
      return {static_cast<uint32_t>(head->running), *sites, head->sites + kEntryCountOffset,
              find_recorder(target, head->on_allocation, word)};
    }
  }
  return {};
}

}  // namespace biopsy::ruby
