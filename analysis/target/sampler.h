#pragma once

#include <functional>

#include "base/duration.h"

namespace biopsy {

// Work that is done at a steady rate while a target runs.
struct Sampler {
  Duration interval{};
  bool jittered = false;  // so that it cannot keep step with the target; the mean is the interval

  // Runs on a thread of its own, so it may read the target's memory but must not use a Monitor or
  // a debugger. False ends the run. What it throws is thrown again by the run.
  std::function<bool()> tick;

  // Optional. Runs on the calling thread a few times a second, so it may use the Monitor, and in a
  // debugger while_stopped(). Ticks go on meanwhile.
  std::function<void()> meanwhile;
};

struct SampledRun {
  enum class End : uint8_t {
    kElapsed,
    kDone,         // the sampler said so
    kInterrupted,  // by Ctrl-C, which here means "enough" and not "cancel"
    kStopped,      // of the target's own accord, as at a breakpoint
    kExited,
  };

  End end = End::kElapsed;
  Duration elapsed{};
};

}  // namespace biopsy
