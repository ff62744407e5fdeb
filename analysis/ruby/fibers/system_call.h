#pragma once

#include <optional>

#include "arch/registers.h"
#include "base/duration.h"
#include "target/memory/memory.h"

namespace biopsy::ruby {

// What a stopped thread had asked of the kernel.
struct SystemCall {
  std::optional<int> descriptor;
  std::optional<Duration> time_left;
  std::optional<Duration> most_left;  // what was left when the call began
  std::optional<Duration> deadline;   // by CLOCK_MONOTONIC
  bool is_untimed = false;            // certainly
  bool is_blocked = false;            // the stop interrupted it, and did not merely find it ending
  bool is_file_lock = false;
};

// Nothing for a thread that was in no system call.
std::optional<SystemCall> system_call_of(const Registers& registers, const Memory& memory);

}  // namespace biopsy::ruby
