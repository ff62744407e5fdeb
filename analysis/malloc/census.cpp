#include "malloc/census.h"

#include <algorithm>
#include <bit>

namespace biopsy::native {

size_t Census::arena_named(const std::string& name) {
  const auto found = std::ranges::find(use_.arenas, name, &MallocUse::Arena::name);
  if (found != use_.arenas.end()) return found - use_.arenas.begin();
  use_.arenas.push_back({{}, name});
  return use_.arenas.size() - 1;
}

void Census::add_in_use(size_t arena, uint64_t bytes) {
  use_.arenas[arena].in_use_bytes += bytes;
  use_.total.in_use_bytes += bytes;
}

// A malloc of 32 KiB takes a few bytes more, and should still count as 32 KiB.
MallocUse::Size& Census::size_of(uint64_t chunk_bytes) {
  const uint64_t asked = chunk_bytes > 256 ? chunk_bytes - 16 : chunk_bytes;
  const size_t index = std::bit_width(std::max<uint64_t>(asked, 64) - 1);
  if (use_.sizes.size() <= index) use_.sizes.resize(index + 1);
  use_.sizes[index].up_to = uint64_t{1} << index;
  return use_.sizes[index];
}

void Census::add_sizes(uint64_t chunk_bytes, uint64_t chunks) {
  MallocUse::Size& size = size_of(chunk_bytes);
  size.in_use_bytes += chunk_bytes * chunks;
  size.in_use_chunks += chunks;
}

// In a process that runs, a chunk may move to a list that is read later.
const std::vector<Census::Stretch>& Census::sorted_free() {
  if (!std::ranges::is_sorted(free_, {}, &Stretch::start)) {
    std::ranges::sort(free_, {}, &Stretch::start);
  }
  std::erase_if(free_, [end = Address()](const Stretch& each) mutable {
    if (each.start < end) return true;
    end = each.start + each.bytes;
    return false;
  });
  return free_;
}

// The rates of a trim are rounded up from bench/native.py.
MallocUse Census::finish(const std::function<uint64_t(Address, uint64_t)>& resident_bytes) && {
  using namespace std::chrono_literals;
  use_.trim_time = 200us;
  for (const Stretch& each : sorted_free()) {
    const uint64_t resident = resident_bytes(each.start, each.bytes);
    const uint64_t free = resident - std::min(resident, each.in_use_bytes);
    use_.total.free_resident_bytes += free;
    use_.arenas[each.arena].free_resident_bytes += free;
    size_of(each.chunk_bytes).free_resident_bytes += free;
    if (each.in_use_bytes > 0) continue;
    const auto pages = static_cast<int64_t>(free / kPageBytes);
    use_.trim_time += each.bytes > kPageBytes ? 3us + pages * 900ns : 150ns;
  }
  uint64_t unsized = use_.total.in_use_bytes;
  for (const MallocUse::Size& size : use_.sizes) unsized -= std::min(unsized, size.in_use_bytes);
  use_.sizes.push_back({{.in_use_bytes = unsized}});
  std::erase_if(use_.sizes, [](const MallocUse::Size& size) {
    return size.in_use_bytes == 0 && size.free_resident_bytes == 0;
  });
  return std::move(use_);
}

}  // namespace biopsy::native
