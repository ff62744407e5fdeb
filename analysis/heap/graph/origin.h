#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace biopsy {

// Of the dumps that biopsy writes itself. Raise it only when an older reader would be misled.
inline constexpr uint64_t kDumpVersion = 1;

// What analyses have to know of a collector. The defaults are those of a dump that does not say.
struct CollectorTraits {
  bool moves_objects = true;
  bool guesses_pointers = false;  // it takes any word for one
  bool records_sites = true;      // where and when it allocated
  bool names_roots = false;       // after the program's variables

  bool operator==(const CollectorTraits&) const = default;
};

// What "conservative" stands for in a dump.
inline constexpr CollectorTraits kConservativeCollector{
    .moves_objects = false, .guesses_pointers = true, .records_sites = false, .names_roots = true};

// What is known of a heap besides its graph.
struct HeapOrigin {
  std::string runtime = "Ruby";
  CollectorTraits collector;
  std::optional<uint64_t> heap_bytes;   // all that the collector has mapped
  std::optional<uint64_t> slack_bytes;  // free slots and the unusable ends of the blocks in use
  bool is_estimated = false;            // some sizes and references are guesses

  // Of a dump that biopsy wrote of a process.
  std::string process;                  // the same only for one run of one program
  std::optional<uint64_t> taken_at_ms;  // since 1970

  bool operator==(const HeapOrigin&) const = default;
};

}  // namespace biopsy
