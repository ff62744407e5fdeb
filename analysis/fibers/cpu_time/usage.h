#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"
#include "base/frame.h"

namespace biopsy {

struct FiberUsage {
  Address id;
  std::optional<std::string> name;
  std::optional<Frame> spawned_at;
  Duration active{};      // on a thread, without the collector's time
  uint64_t switches = 0;  // how often it was switched to; samples miss the short runs
  Duration longest_run{};
  std::optional<Duration> runnable;  // ready, but waiting for a thread; unknown to some samplers
};

struct ThreadUsage {
  uint64_t id = 0;  // the kernel's id, or in a trace the runtime's handle
  std::string name;
  Duration in_fibers{};
  Duration idle{};
  Duration collecting{};
};

// Which fiber had which thread for how long, whatever the runtime.
struct Usage {
  enum class Method : uint8_t { kEvents, kSamples };

  Method method = Method::kEvents;
  std::string source;  // "process 4211", or a file
  Duration duration{};
  std::vector<FiberUsage> fibers;
  std::vector<ThreadUsage> threads;
  bool knows_collector = true;  // or else its time counts as that of the fiber that set it off

  uint64_t observations = 0;    // events or samples
  uint64_t unknown_events = 0;  // skipped
  uint64_t skipped_lines = 0;   // not events at all
  std::string standard_library;
  std::optional<Duration> pause;
  std::vector<std::string> notes;
};

}  // namespace biopsy
