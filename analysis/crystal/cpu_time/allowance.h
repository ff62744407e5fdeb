#pragma once

#include <ctime>

#include "base/duration.h"

namespace biopsy::crystal {

// Keeps work whose cost grows with the target to one part in so many of the time.
class Allowance {
 public:
  explicit Allowance(int parts) : parts_(parts) {}

  // Does the work unless it is too soon after the last.
  void spend_on(const auto& work) {
    if (Clock::now() < next_) return;
    const Duration start = own_cpu_time();
    work();
    next_ = Clock::now() + (parts_ - 1) * (own_cpu_time() - start);
  }

  void renew() { next_ = {}; }

 private:
  static Duration own_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
  }

  int parts_;
  Clock::time_point next_;
};

}  // namespace biopsy::crystal
