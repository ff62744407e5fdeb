#pragma once

#include <cstdint>
#include <optional>

namespace biopsy {

// More than any allocator keeps at hand.
inline constexpr uint64_t kMuchFreeBytes = 16 << 20;

inline bool is_much_to_be_free(uint64_t bytes, uint64_t whole) {
  return bytes >= kMuchFreeBytes && bytes >= whole / 4;
}

// Where a process's resident memory is, in bytes. The parts add up to total().
struct ResidentSize {
  // Estimates: a heap gives the sizes of its objects, but not which of their pages are resident.
  uint64_t live_objects = 0;      // reachable ones, with the buffers that they own
  uint64_t garbage_and_free = 0;  // unreachable objects, and the collector's free slots
  uint64_t malloc = 0;            // what malloc has besides, in use or not
  uint64_t anonymous = 0;         // mappings that are neither malloc's nor the collector's
  uint64_t stacks = 0;            // of fibers and threads, known by the shape of their mappings

  uint64_t mapped_files = 0;  // exact: code, data and shared memory
  uint64_t other = 0;

  // Parts of the above.
  uint64_t free_slots = 0;  // of a collector that cannot give half-empty pages back
  std::optional<uint64_t> free_in_malloc;

  uint64_t total() const {
    return live_objects + garbage_and_free + malloc + anonymous + stacks + mapped_files + other;
  }
};

}  // namespace biopsy
