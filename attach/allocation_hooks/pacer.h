#pragma once

#include "base/duration.h"

namespace biopsy::agent {

// Chooses the sampling interval that gives a steady number of samples a second, whether the target
// allocates kilobytes or gigabytes in that time.
class Pacer {
 public:
  explicit Pacer(Clock::time_point start) : updated_(start) {}

  // `bytes` is what a sample stands for.
  void count(double bytes) { recent_bytes_ += bytes; }

  // `watched` is how many samples may still be alive; they must not pile up without end.
  uint64_t interval(Clock::time_point now, size_t watched);

 private:
  Clock::time_point updated_;
  double recent_bytes_ = 0;
};

}  // namespace biopsy::agent
