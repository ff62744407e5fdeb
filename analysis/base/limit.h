#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace biopsy {

// How much of something a process has, and how much it may have.
struct Limit {
  // Throttling is in the scheduler's periods: those in which its cgroup ran out, and all.
  enum class Kind : uint8_t { kMemory, kMappings, kDescriptors, kTasks, kThrottling };

  Kind kind = Kind::kMemory;
  uint64_t used = 0;
  uint64_t limit = 0;
  std::string source;  // "its cgroup /app", "vm.max_map_count"
  uint64_t ours = 0;   // the part of `used` that is biopsy's own memory
};

// How a process that is not our child has ended, as far as the kernel tells.
struct Ending {
  enum class OutOfMemory : uint8_t { kNo, kProbably, kYes };

  std::optional<int> exit_code;
  std::optional<int> signal;
  OutOfMemory out_of_memory = OutOfMemory::kNo;
};

}  // namespace biopsy
