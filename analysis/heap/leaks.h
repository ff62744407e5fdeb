#pragma once

#include <span>
#include <string>
#include <vector>

#include "heap/heap.h"
#include "heap/leaks_digest.h"

namespace biopsy {

inline constexpr size_t kLeastSnapshots = 3;

// A holder in which growth gathers.
struct LeakSuspect {
  struct Site {
    SourceLine line;
    Tally tally;
  };

  std::string name;           // as the source spells it; empty where that is unknown
  std::vector<Holding> path;  // in the last snapshot: the holder first, its root or class last
  Tally growth;               // from the first snapshot to the last
  uint64_t growth_entries = 0;
  std::vector<uint64_t> sizes;  // the bytes that it held in each snapshot
  std::vector<Site> sites;      // of all that it holds, most bytes first
};

// What grows steadily over at least kLeastSnapshots digests, oldest first. Most growth first.
std::vector<LeakSuspect> find_leaks(std::span<const HeapDigest> digests, Monitor& monitor);

// Continues a path that ends at a class as far as a root. `heap` is the last snapshot.
void extend_to_root(LeakSuspect& suspect, Heap& heap, Monitor& monitor);

// Makes one suspect of those with one name, such as a thread-local of several threads.
void merge_namesakes(std::vector<LeakSuspect>& suspects);

}  // namespace biopsy
