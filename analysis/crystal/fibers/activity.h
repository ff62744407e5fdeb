#pragma once

#include <string_view>
#include <vector>

#include "base/frame.h"

namespace biopsy::crystal {

// What the frames of a stack say about its fiber. All false where they have no names.
struct Activity {
  bool yields = false;  // it is in Fiber.yield, a sleep of no length that no queue shows
  bool sleeps = false;  // it is in `sleep`, with or without a time
  bool sleeps_for_ever = false;
  bool in_mutex_or_channel = false;
  bool in_ring = false;       // in a call through io_uring
  bool in_scheduler = false;  // it has given up its turn, and its thread looks for another fiber
  bool names_scheduler = false;
  bool in_thread_pool = false;
  bool has_own_code = false;  // the program's or a shard's
};

Activity activity_of(const std::vector<Frame>& frames);

// Whether the frame only hands the thread to another fiber, as the innermost of every parked one
// do.
bool only_switches(const Frame& frame);

// The name of the thread that watches over execution contexts.
inline constexpr std::string_view kMonitorThread = "SYSMON";

// Whether some release gives this name to a fiber of its own.
bool is_runtime_name(std::string_view name);

}  // namespace biopsy::crystal
