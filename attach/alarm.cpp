#include "attach/alarm.h"

#include "base/error.h"
#include "base/worker.h"

namespace biopsy {

Alarm::Alarm(Duration delay, std::function<void()> ring) {
  constexpr Duration kRepeat = std::chrono::milliseconds(500);
  thread_ = start_worker([=, this, ring = std::move(ring), cancel = cancel_.get_future().share()] {
    for (Duration wait = delay; cancel.wait_for(wait) == std::future_status::timeout;
         wait = kRepeat) {
      has_rung_ = true;
      ring();
    }
  });
  if (!thread_.joinable()) throw Error("the debugger cannot start a thread to time the run.");
}

}  // namespace biopsy
