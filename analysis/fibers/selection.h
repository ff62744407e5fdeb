#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fibers/snapshot.h"

namespace biopsy {

// Which fibers, and how much of their stacks, the user wants to see.
struct FiberSelection {
  bool stuck_only = false;
  std::optional<std::string> name_pattern;  // part of a name, or a shell pattern for all of it
  std::optional<std::string> one;           // an id, or a whole name
  uint64_t skipped_frames = 0;              // from the innermost
  std::optional<uint64_t> most_frames;

  bool includes(const Fiber& fiber) const;
  void trim_stacks(FiberSnapshot& snapshot) const;
};

// The fiber with this id or name. Throws an Error unless there is exactly one.
const Fiber& find_fiber(const FiberSnapshot& snapshot, const std::string& id_or_name);

}  // namespace biopsy
