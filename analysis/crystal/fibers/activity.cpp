#include "crystal/fibers/activity.h"

#include <algorithm>

#include "base/text.h"

namespace biopsy::crystal {
namespace {

bool is_own(const Frame& frame) {
  return frame.origin == Frame::Origin::kUser || frame.origin == Frame::Origin::kDependency;
}

std::string_view method_of(std::string_view function) {
  return function.substr(function.find_last_of("#.:") + 1);
}

// An inlined frame has no type in its name, and a stripped one has no file.
bool is_of_scheduler(const Frame& frame) {
  const std::string_view file = base_name(frame.file);
  for (const std::string_view type :
       {"Crystal::Scheduler", "Fiber.", "Fiber#resume", "Fiber::ExecutionContext"}) {
    if (frame.function.starts_with(type)) return true;
  }
  return file == "scheduler.cr" || file == "fiber.cr" || file == "execution_context.cr" ||
         file == "isolated.cr";
}

}  // namespace

Activity activity_of(const std::vector<Frame>& frames) {
  Activity activity{.has_own_code = std::any_of(frames.begin(), frames.end(), is_own)};
  int sleep_frames = 0;
  bool last_gives_way = false;
  for (const Frame& frame : frames) {
    if (is_own(frame)) break;
    const std::string_view function = frame.function;
    const std::string_view method = method_of(function);
    if (function == "event_base_loop") activity.in_scheduler = true;
    if (function == "sleep" && !base_name(frame.file).starts_with("libc")) activity.sleeps = true;
    // With a time, it goes through the scheduler's or the event loop's own `sleep`.
    if (method == "sleep") activity.sleeps_for_ever = sleep_frames++ == 0 && last_gives_way;
    last_gives_way = method == "reschedule" || method == "suspend";
    if (function.starts_with("Mutex#lock") || function.starts_with("Sync::Mutex#lock") ||
        function.starts_with("Channel(")) {
      activity.in_mutex_or_channel = true;
    }
    if (function.starts_with("Crystal::EventLoop::IoUring") && activity.in_scheduler) {
      activity.in_ring = true;
    }
    if (method == "enter_thread_loop") activity.in_thread_pool = true;
    if (!is_of_scheduler(frame)) continue;
    if (method == "yield") activity.yields = true;
    if (last_gives_way) activity.in_scheduler = true;
    activity.names_scheduler = true;
  }
  return activity;
}

bool only_switches(const Frame& frame) {
  // A scheduler inherits its swapcontext, so a stripped program has no name for that.
  if (frame.function.starts_with("a method of Fiber::ExecutionContext")) return true;
  const std::string_view method = method_of(frame.function);
  return !is_own(frame) && is_of_scheduler(frame) &&
         (method == "swapcontext" || method == "resume" || method == "reschedule" ||
          method == "suspend");
}

bool is_runtime_name(std::string_view name) {
  for (const std::string_view known :
       {"Fiber Clean Loop", "Signal Loop", "Stack pool collector", "Worker Loop", "signal-loop",
        "stack-pool-collector", "worker-loop"}) {
    if (name == known) return true;
  }
  return false;
}

}  // namespace biopsy::crystal
