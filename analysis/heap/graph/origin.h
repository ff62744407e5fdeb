#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace biopsy {

// Of the dumps that biopsy writes itself. Raise it only when an older reader would be misled.
inline constexpr uint64_t kDumpVersion = 1;

// What is known of a heap besides its graph.
struct HeapOrigin {
  std::string runtime = "Ruby";
  // The collector never moves an object, takes any word for a pointer, and records neither where
  // nor when it allocated.
  bool is_conservative = false;
  std::optional<uint64_t> heap_bytes;   // all that the collector has mapped
  std::optional<uint64_t> slack_bytes;  // free slots and the unusable ends of the blocks in use

  bool operator==(const HeapOrigin&) const = default;
};

}  // namespace biopsy
