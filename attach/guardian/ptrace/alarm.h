#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <thread>

#include "base/duration.h"

namespace biopsy {

// Calls `ring` on another thread once `delay` has passed or `sooner` is set, and again now and
// then, until it goes. That is how a debugger's blocking "continue" is brought to an end.
class Alarm {
 public:
  Alarm(Duration delay, const std::atomic<bool>& sooner, std::function<void()> ring);
  Alarm(const Alarm&) = delete;
  ~Alarm() { cancel_.set_value(); }

  bool has_rung() const { return has_rung_; }

 private:
  std::atomic<bool> has_rung_ = false;
  std::promise<void> cancel_;
  std::jthread thread_;
};

}  // namespace biopsy
