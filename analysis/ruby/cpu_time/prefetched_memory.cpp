#include "ruby/cpu_time/prefetched_memory.h"

#include <algorithm>
#include <cstring>

namespace biopsy::ruby {

void PrefetchedMemory::start_round() {
  constexpr uint64_t kRoundsKept = 4;
  ++round_;
  std::erase_if(lines_, [&](const auto& entry) {
    return entry.second.size == 0 || round_ - entry.second.last_round > kRoundsKept;
  });
  pieces_.clear();
  for (auto& [start, line] : lines_) pieces_.push_back({start, line.bytes});
  source_.read_pieces(pieces_);
  auto piece = pieces_.begin();
  for (auto& [start, line] : lines_) line.size = piece++->into.size();
}

size_t PrefetchedMemory::read_some(Address address, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const Address next = address + done;
    const uint64_t offset = next.value() % kLineBytes;
    const auto [entry, is_new] = lines_.try_emplace(next - offset);
    Line& line = entry->second;
    if (is_new) line.size = source_.read_some(entry->first, line.bytes);
    line.last_round = round_;
    if (offset >= line.size) break;
    const size_t count = std::min(into.size() - done, line.size - offset);
    std::memcpy(into.data() + done, line.bytes.data() + offset, count);
    done += count;
  }
  return done;
}

}  // namespace biopsy::ruby
