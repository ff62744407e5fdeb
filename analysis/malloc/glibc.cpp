// glibc's malloc: a ring of arenas, each with lists of its free chunks. The totals are counted as
// mallinfo counts them.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "malloc/census.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::native {
namespace {

constexpr size_t kBins = 127;  // the first is unsorted, and the last always empty
constexpr size_t kFastBins = 10;
constexpr uint64_t kHeaderBytes = 16;
constexpr uint64_t kLeastChunk = 32;
constexpr uint64_t kHeapBytes = 64 << 20;
constexpr size_t kMostArenas = 4096;
constexpr int kMostTries = 8;

// An arena from its top chunk on. What comes before that differs between releases.
struct Arena {
  Address top, last_remainder;
  struct {
    Address first, last;
  } bins[kBins];
  uint32_t bin_map[4];
  Address next, next_free;
  uint64_t attached_threads, system_bytes, most_system_bytes;
};

struct Chunk {
  uint64_t previous_size, size_and_flags;
  Address next, previous;

  uint64_t bytes() const { return size_and_flags & ~uint64_t{7}; }
};

// A bin stands for a chunk of which only the links exist.
Address head_of(Address arena, size_t bin) {
  return arena + offsetof(Arena, bins) + bin * sizeof(Arena::bins[0]) - kHeaderBytes;
}

// By where each walk through a heap began: whether a chunk in use starts at each place from there.
using ChunkStarts = std::map<Address, std::vector<bool>>;

bool rules_out(const ChunkStarts& starts, Address chunk) {
  const auto after = starts.upper_bound(chunk);
  if (after == starts.begin()) return false;
  const auto& [first, places] = *std::prev(after);
  const uint64_t place = (chunk - first) / kHeaderBytes;
  return place < places.size() && !places[place];
}

class Reader {
 public:
  Reader(const AllocatorSource& source, uint64_t top_offset, ChunkStarts* starts = nullptr)
      : source_(source), memory_(source.memory), top_offset_(top_offset), starts_(starts) {}

  Census read(const std::vector<Address>& arenas) && {
    std::vector<Arena> states;
    for (const Address at : arenas) {
      census_.arena_named(states.empty() ? "main" : std::to_string(states.size()));
      states.push_back(read_arena(at, states.size()));
    }
    std::vector<uint64_t> free(arenas.size());
    for (const Census::Stretch& each : census_.sorted_free()) free[each.arena] += each.bytes;
    for (size_t index = 0; index < arenas.size(); ++index) {
      const uint64_t system = states[index].system_bytes;
      census_.add_in_use(index, system - std::min(system, free[index]));
    }
    const Address first_break = end_of_top(states[0]) - states[0].system_bytes;
    add_mapped_chunks(first_break);
    if (source_.is_still) {
      size_chunks(first_break + -first_break.value() % kHeaderBytes, states[0].top);
      for (size_t i = 1; i < arenas.size(); ++i) size_heaps(arenas[i], states[i]);
    }
    return std::move(census_);
  }

 private:
  Address end_of_top(const Arena& arena) const { return top_ends_.at(arena.top); }

  Arena read_arena(Address at, size_t index) {
    for (int tries = 1;; ++tries) {
      const auto arena = memory_.read<Arena>(at);
      const auto top = memory_.try_read<std::array<uint64_t, 2>>(arena.top);
      const uint64_t top_bytes = top ? (*top)[1] & ~uint64_t{7} : 0;
      if (arena.system_bytes > source_.most_bytes || top_bytes > arena.system_bytes || !top ||
          (arena.top + top_bytes).value() % kPageBytes != 0) {
        if (source_.is_still || tries == kMostTries) throw Inconsistent("an arena's top is torn");
        continue;
      }
      top_ends_[arena.top] = arena.top + top_bytes;
      census_.add_free({arena.top, top_bytes, 0, top_bytes, index});
      room_ = arena.system_bytes;
      for (size_t bin = 0; bin < kBins; ++bin) {
        if (arena.bins[bin].first != head_of(at, bin)) read_bin(head_of(at, bin), index);
      }
      if (top_offset_ > kFastBins * sizeof(Address)) read_fast_bins(at, index);
      return arena;
    }
  }

  void read_bin(Address head, size_t arena) {
    for (int tries = 1; !try_bin(head, arena); ++tries) {
      if (source_.is_still || tries == kMostTries) throw Inconsistent("a free list is torn");
    }
  }

  bool try_bin(Address head, size_t arena) {
    std::vector<Census::Stretch> found;
    uint64_t room = room_;
    Address previous = head;
    for (Address at = memory_.read<Chunk>(head).next; at != head;) {
      const auto chunk = memory_.try_read<Chunk>(at);
      // New chunks go in at the head, so a process that runs may have put one before the first.
      const bool is_linked =
          chunk && (chunk->previous == previous || (previous == head && !source_.is_still));
      if (!is_linked || chunk->bytes() < kLeastChunk || chunk->bytes() > room) return false;
      room -= chunk->bytes();
      found.push_back({at, chunk->bytes(), 0, chunk->bytes(), arena});
      previous = std::exchange(at, chunk->next);
      if (found.size() % 4096 == 0) source_.monitor.check();
    }
    for (const Census::Stretch& each : found) census_.add_free(each);
    if (source_.is_still) room_ = room;
    return true;
  }

  // From 2.32 on, a link is mixed with its own address. These lists are short-lived and hold
  // little, so one that changes is left at that.
  void read_fast_bins(Address at, size_t arena) {
    const auto bins = memory_.read<std::array<Address, kFastBins>>(at - kFastBins * sizeof at);
    for (size_t bin = 0; bin < kFastBins; ++bin) {
      const uint64_t bytes = kLeastChunk + bin * kHeaderBytes;
      const auto fits = [&](Address chunk) {
        const auto found =
            chunk.value() % kHeaderBytes == 0 ? memory_.try_read<Chunk>(chunk) : std::nullopt;
        return found && found->bytes() == bytes ? found : std::nullopt;
      };
      Address next = bins[bin];
      for (auto chunk = fits(next); chunk && room_ >= bytes; room_ -= bytes) {
        census_.add_free({next, bytes, 0, bytes, arena});
        const Address plain = chunk->next;
        next = Address(plain.value() ^ (next + kHeaderBytes).value() >> 12);
        if (!(chunk = fits(next))) chunk = fits(next = plain);
        if (room_ / bytes % 4096 == 0) source_.monitor.check();
      }
    }
  }

  // Its parameters have their sum, the most that it has been, and where the main heap starts. They
  // end with the sizes for threads' caches.
  void add_mapped_chunks(Address first_break) {
    constexpr uint64_t kCacheBins = 64, kLargestCached = 1032;
    for (const Variables& variables : source_.variables) {
      const std::vector<uint64_t>& words = variables.words;
      for (size_t i = 2; i + 2 < words.size(); ++i) {
        const bool is_start = words[i] == first_break.value() ||
                              (words[i + 1] == kCacheBins && words[i + 2] == kLargestCached);
        if (!is_start || words[i - 2] > words[i - 1] || words[i - 2] > source_.most_bytes ||
            (words[i - 2] | words[i - 1]) % kPageBytes != 0) {
          continue;
        }
        if (words[i - 2] > 0) census_.add_in_use(census_.arena_named("mmap"), words[i - 2]);
        return;
      }
    }
    throw Inconsistent("its count of mapped chunks was not found");
  }

  // Each heap starts with its arena, the heap before it and its size. The first holds the arena.
  void size_heaps(Address at, const Arena& arena) {
    const auto start_of_heap = [](Address inside) { return inside - inside.value() % kHeapBytes; };
    const Address first = start_of_heap(at);
    const uint64_t header_bytes = at - top_offset_ - first;
    Address heap = start_of_heap(arena.top);
    for (uint64_t left = arena.system_bytes; heap;) {
      const auto header = memory_.try_read<std::array<uint64_t, 3>>(heap);
      if (!header || Address((*header)[0]) != at - top_offset_) return;
      const uint64_t bytes = (*header)[2];
      if (bytes < kPageBytes || bytes > left) return;
      left -= bytes;
      const Address chunks = heap == first ? at + sizeof(Arena) : heap + header_bytes;
      size_chunks(chunks + -chunks.value() % kHeaderBytes, heap + bytes);
      heap = Address((*header)[1]);
    }
  }

  // What lies past a gap, as where something else has moved the break, keeps an unknown size.
  void size_chunks(Address at, Address end) {
    constexpr size_t kWindow = 16 << 10;
    const std::vector<Census::Stretch>& free = census_.sorted_free();
    auto next_free = std::ranges::lower_bound(free, at, {}, &Census::Stretch::start);
    const Address first = at;
    std::vector<bool>* const places = starts_ != nullptr ? &(*starts_)[first] : nullptr;
    for (CopiedMemory window; at < end;) {
      if (at < window.start() || at + kHeaderBytes > window.end()) {
        source_.monitor.check();
        window = CopiedMemory(memory_, at, kWindow);
      }
      const uint64_t bytes = window.try_read<uint64_t>(at + 8).value_or(0) & ~uint64_t{7};
      if (bytes < kLeastChunk || bytes % kHeaderBytes != 0 || bytes > end - at) return;
      while (next_free != free.end() && next_free->start < at) ++next_free;
      if (next_free == free.end() || next_free->start != at) {
        census_.add_sizes(bytes, 1);
        if (places != nullptr) {
          places->resize((at + bytes - first) / kHeaderBytes);
          (*places)[(at - first) / kHeaderBytes] = true;
        }
      }
      at = at + bytes;
    }
  }

  const AllocatorSource& source_;
  const Memory& memory_;
  uint64_t top_offset_;  // in an arena
  ChunkStarts* starts_;
  Census census_{"glibc"};
  std::map<Address, Address> top_ends_;
  uint64_t room_ = 0;  // that the lists of the present arena can still hold
};

// Each arena's `top`; nothing unless they form a ring.
std::vector<Address> ring_from(const Memory& memory, Address main, uint64_t top_offset) {
  std::vector<Address> arenas{main};
  while (arenas.size() < kMostArenas) {
    const auto next = memory.try_read<Address>(arenas.back() + offsetof(Arena, next));
    if (!next || !*next) break;
    if (*next + top_offset == main) {
      std::reverse(arenas.begin() + 1, arenas.end());  // as malloc_stats numbers them
      return arenas;
    }
    arenas.push_back(*next + top_offset);
  }
  return {};
}

struct Ring {
  std::vector<Address> arenas;
  uint64_t top_offset = 0;
};

std::optional<Ring> find_ring(const AllocatorSource& source) {
  for (const Variables& variables : source.variables) {
    const std::vector<uint64_t>& words = variables.words;
    for (size_t i = 2 * kBins; i + 1 < words.size(); ++i) {
      const Address main = variables.address_of(i - 2 * kBins);
      if (words[i] != head_of(main, kBins - 1).value() || words[i + 1] != words[i]) continue;
      // After the fast bins, with and without a flag for them; or in a release that has none.
      for (const uint64_t top_offset : {96, 88, 8}) {
        Ring ring{ring_from(source.memory, main, top_offset), top_offset};
        if (!ring.arenas.empty()) return ring;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Census> read_glibc(const AllocatorSource& source) {
  const std::optional<Ring> ring = find_ring(source);
  if (!ring) return std::nullopt;
  return Reader(source, ring->top_offset).read(ring->arenas);
}

// A chunk is mapped alone, or else the next one says that it is in use. A chunk may have old
// headers in it that pass that test, so where the heap can be walked, the walk must have met it
// too.
BlockSizes blocks_of_glibc(const AllocatorSource& source) {
  const std::optional<Ring> ring = find_ring(source);
  if (!ring) return {};
  ChunkStarts starts;
  try {
    Reader(source, ring->top_offset, &starts).read(ring->arenas);
  } catch (const Inconsistent&) {
    // A thread was inside malloc, or has crashed there.
  } catch (const UnreadableMemory&) {
    // The core is cut short.
  }
  return [&memory = source.memory, most = source.most_bytes,
          starts = std::move(starts)](Address start) -> uint64_t {
    constexpr uint64_t kPreviousIsInUse = 1, kIsMapped = 2;
    if (start.value() % kHeaderBytes != 0) return 0;
    const auto is_size = [&](uint64_t word) {
      return (word & 8) == 0 && word > 16 && word <= most;
    };
    const uint64_t word = memory.try_read<uint64_t>(start - 8).value_or(0);
    const uint64_t bytes = word & ~uint64_t{7};
    if (!is_size(word) || bytes < kLeastChunk) return 0;
    if ((word & kIsMapped) != 0) {
      const bool is_whole = start.value() % kPageBytes == kHeaderBytes && bytes % kPageBytes == 0;
      return is_whole ? bytes - kHeaderBytes : 0;
    }
    if (rules_out(starts, start - kHeaderBytes)) return 0;
    const uint64_t next = memory.try_read<uint64_t>(start - 8 + bytes).value_or(0);
    return is_size(next) && (next & (kPreviousIsInUse | kIsMapped)) == kPreviousIsInUse ? bytes - 8
                                                                                        : 0;
  };
}

}  // namespace biopsy::native
