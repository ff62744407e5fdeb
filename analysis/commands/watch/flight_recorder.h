#pragma once

#include <deque>

#include <functional>
#include "findings/vitals.h"

namespace biopsy {

// Keeps the last lines of a watch, and keeps the watch itself alive to tell of an OOM kill.
class FlightRecorder {
 public:
  FlightRecorder() = default;
  FlightRecorder(const FlightRecorder&) = delete;
  ~FlightRecorder();

  void add(std::string json_line);
  std::string lines() const;

  // True when memory has just come within seconds of running out in a cgroup that biopsy shares,
  // so that what is to be kept has to be written now.
  bool notice_end(const Reading& reading, Duration interval);

  // Then biopsy should take no more memory, and the kernel will kill the process before it.
  bool is_outlasting() const { return is_outlasting_; }

  // For work that may take much memory, and so must be given up before the process is.
  void within_budget(const std::function<void()>& work) const;

 private:
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  bool is_near_end_ = false;
  bool is_outlasting_ = false;
};

}  // namespace biopsy
