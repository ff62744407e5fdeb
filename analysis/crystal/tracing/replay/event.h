#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/duration.h"

namespace biopsy::crystal {

// A fiber as a line names it.
struct TracedFiber {
  uint64_t address = 0;  // 0 where the line has none
  std::string_view name;
  bool is_name_exact = false;  // or else it may be cut short, or run on into the line's fields
};

// One line of a trace. Its text points into the block that was parsed.
struct TraceEvent {
  enum class Kind : uint8_t {
    kOther,  // says only which fiber has the thread
    kSpawn,
    kEnqueue,
    kEnqueueBatch,  // the subject runs next, and `number` more are ready
    kYield,
    kSleep,  // for `number`
    kReschedule,
    kResume,
    kEventLoop,      // took `number`
    kHousekeeping,   // only a scheduler's own fiber writes it
    kThreadCheckin,  // the thread goes back to its pool
    kThreadResume,
    kThreadShutdown,
    kCollect,  // took `number`
    kMark,     // took `number`
    kHeapResize,
    // biopsy's own lines, which have no thread:
    kBegin,      // of version `number`
    kSpawnSite,  // of the subject: line `number` of the file in its name
    kGap,        // of `number` lines
    kMarking,    // was seen from outside, for `number`
    kHeld,       // the process stands still, as in a debugger
    kContinued,
    kEnd,
  };
  static constexpr int64_t kNoNumber = -1;

  explicit TraceEvent(bool cut) : is_cut(cut) {}

  Kind kind = Kind::kOther;
  bool is_cut;
  uint32_t unplaced = 0;  // nanoseconds more of kMarking, for which its place had no room
  Duration time{};
  int64_t number = kNoNumber;
  uint64_t thread = 0;
  std::string_view thread_name;
  TracedFiber current;
  TracedFiber subject;
};

struct TraceBatch {
  std::vector<TraceEvent> events;
  uint64_t unknown_events = 0;
  uint64_t skipped_lines = 0;
};

}  // namespace biopsy::crystal
