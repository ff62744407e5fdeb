#pragma once

#include <functional>
#include <optional>
#include <span>

#include "heap/leaks/leaks.h"
#include "heap/queries/resident_size.h"

// The growth of a process that its objects do not account for.
namespace biopsy {

// What the kernel cannot take back from it, at one moment.
struct SizeReading {
  Duration at{};
  uint64_t bytes = 0;
};

// The kernel's figures beside the collector's, at one snapshot.
struct MemoryAccount {
  ResidentSize resident;
  uint64_t unreclaimable_bytes = 0;  // without what biopsy keeps in the process
  uint64_t injected_bytes = 0;       // which is this much
  uint64_t live_bytes = 0;
  uint64_t garbage_bytes = 0;
  double garbage_share = 0;  // of the number of objects
  std::optional<uint64_t> collections;
  std::optional<uint64_t> heap_bytes;  // that the collector has mapped for objects
  std::optional<uint64_t> in_use_of_malloc;
  bool objects_use_malloc = false;  // for their buffers
};

// By how much the lowest readings have risen, if that was steadily and by enough to matter. The
// lowest, since a busy process takes and returns memory all the time.
std::optional<uint64_t> steady_growth(std::span<const SizeReading> readings);

// Charges new stacks to the suspects of kFibers. Steady growth beyond those and the objects goes to
// the first suspect for which `wraps_native_memory` holds, or else to a new one of kNative.
// Gives whether garbage that awaits a collection is all that explains the growth.
bool add_native_growth(std::vector<LeakSuspect>& suspects, std::span<const SizeReading> readings,
                       std::span<const MemoryAccount> accounts,
                       const std::function<bool(const LeakSuspect&)>& wraps_native_memory);

}  // namespace biopsy
