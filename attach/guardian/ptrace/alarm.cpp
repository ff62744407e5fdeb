#include "attach/guardian/ptrace/alarm.h"

#include "base/error.h"
#include "base/worker.h"

namespace biopsy {

Alarm::Alarm(Duration delay, const std::atomic<bool>& sooner, std::function<void()> ring) {
  constexpr Duration kLook = std::chrono::milliseconds(20);
  constexpr Duration kRepeat = std::chrono::milliseconds(500);
  thread_ = start_worker([=, this, &sooner, due = Clock::now() + delay, ring = std::move(ring),
                          cancel = cancel_.get_future().share()] {
    while (cancel.wait_for(has_rung_ ? kRepeat : std::min(kLook, due - Clock::now())) ==
           std::future_status::timeout) {
      if (!sooner && Clock::now() < due) continue;
      has_rung_ = true;
      ring();
    }
  });
  if (!thread_.joinable()) throw Error("the debugger cannot start a thread to time the run.");
}

}  // namespace biopsy
