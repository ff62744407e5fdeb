#pragma once

#include <span>
#include <string>
#include <vector>

#include "heap/heap.h"
#include "heap/leaks/digest.h"
#include "heap/leaks/pace.h"

namespace biopsy {

inline constexpr size_t kLeastSnapshots = 3;

// A holder in which growth gathers.
struct LeakSuspect {
  struct Site {
    SourceLine line;
    Tally tally;
  };

  enum class Kind : uint8_t { kObjects, kFibers, kNative };

  // For kNative, where malloc's own figures tell.
  enum class Cause : uint8_t { kUnknown, kNeverFreed, kFragmentation };

  Kind kind = Kind::kObjects;
  Cause cause = Cause::kUnknown;
  std::string name;           // as the source spells it; empty where that is unknown
  std::vector<Holding> path;  // in the last snapshot: the holder first, its root or class last
  std::string
      type;  // that weighs most; for kNative, which has no path, a part of the resident size
  std::string block;          // the place of the Procs that it is made of, if it is
  std::string captured_type;  // what those keep
  Tally growth;               // from the first snapshot to the last
  uint64_t growth_entries = 0;
  uint64_t native_bytes = 0;          // the part of `growth` that is in no object
  std::vector<uint64_t> sizes;        // the bytes that it held in each snapshot
  std::vector<Site> sites;            // of all that it holds, most bytes first
  std::vector<SeenFiber> new_fibers;  // since the first snapshot, where fibers are what leaks
  std::vector<std::string> newest;    // its last keys or items, where values were asked for

  bool is_of_finalizers() const;

  // Adds another's figures to its own.
  void absorb(const LeakSuspect& other);
};

// What grows steadily over at least kLeastSnapshots matched digests, oldest first. Most growth
// first.
std::vector<LeakSuspect> find_leaks(std::span<const HeapDigest> digests, Spacing spacing,
                                    Monitor& monitor);

// Continues a path that ends at a class as far as a root. `heap` is the last snapshot.
void extend_to_root(LeakSuspect& suspect, Heap& heap, Monitor& monitor);

// "Logger.@@values" or "App::BUS.@subscribers", in a graph whose roots are variables.
void name_after_root(LeakSuspect& suspect);

// Makes one suspect of those with one name, such as a thread-local of several threads.
void merge_namesakes(std::vector<LeakSuspect>& suspects);

}  // namespace biopsy
