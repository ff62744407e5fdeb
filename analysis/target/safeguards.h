#pragma once

#include <string>

#include "base/duration.h"
#include "base/error.h"
#include "base/monitor.h"

namespace biopsy {

// What is checked before a target is touched.
struct Safeguards {
  Duration max_pause = std::chrono::milliseconds(100);
  bool check_memory = true;
  bool check_limits = true;  // on tasks, descriptors and address space
  bool check_seccomp = true;
  bool check_jit = true;  // refuse hooks whose cost cannot be taken back

  // Throws Unsafe if `estimate` is over the limit. `job` is like "copying process 4211".
  void check_pause(Duration estimate, const std::string& job) const;

  void warn_if_over(Duration pause, Monitor& monitor) const;
};

// What a job takes out of the target's own limits while it lasts.
struct Needs {
  uint64_t memory = 0;
  uint64_t tasks = 0;
  uint64_t descriptors = 0;
  uint64_t address_space = 0;
};

enum class Intrusion : uint8_t { kCopy, kInPlace, kHooks, kPipe, kReaping };

// The outcome of checks that passed.
struct Clearance {
  Duration pause{};  // that the checks took
  Duration expected_pause{};
};

// A safeguard, or the kernel, rules out what was asked. The target is as it was.
class Unsafe : public Error {
 public:
  using Error::Error;
};

}  // namespace biopsy
