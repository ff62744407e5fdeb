#pragma once

#include <optional>
#include <vector>

#include "base/duration.h"

namespace biopsy {

// Times the calls of one method for as long as it lives, and costs the others nothing.
class CallTimer {
 public:
  virtual ~CallTimer() = default;

  // The hooks remove themselves unless this is called every few seconds.
  virtual void keep_alive() = 0;

  // The calls that have ended since the last time. Nothing if some were missed, and then the timer
  // is of no more use.
  virtual std::optional<std::vector<Duration>> take_calls() = 0;
};

}  // namespace biopsy
