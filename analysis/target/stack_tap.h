#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/registers.h"
#include "base/duration.h"

namespace biopsy {

// Gives copies of the stacks of a running process's threads, at a steady rate.
class StackTap {
 public:
  struct Plan {
    uint32_t rate = 100;        // a second, of each thread
    bool is_wall_time = false;  // rather than only the time on a processor
  };

  // Valid only during the call that passes it.
  struct Sample {
    int thread = 0;
    std::string_view thread_name;
    bool is_main_thread = false;

    // Of a blocked thread only the program counter, the stack pointer and the system call are
    // known. The rest are zero.
    Registers registers{};
    bool is_blocked = false;

    // The thread has not run since its last sample, which was a blocked one too.
    bool is_unmoved = false;

    Address start;  // of `bytes`: the stack pointer, or a little below
    std::span<const std::byte> bytes;
    uint64_t periods = 1;  // how many it stands for
  };
  using Listener = std::function<void(const Sample&)>;

  struct Summary {
    std::optional<Duration> pause;
    std::vector<std::string> notes;
  };

  virtual ~StackTap() = default;

  // To be called `rate` times a second, while the process runs. False once no more will come.
  virtual bool take(const Listener& listener) = 0;

  // That the calls of take() have covered so far.
  virtual uint64_t periods() const = 0;

  // False once the process has exited or runs another program.
  virtual bool is_running() const = 0;

  // Passes on what is left, and says how the samples were taken and what that cost.
  virtual Summary finish(const Listener& listener) = 0;
};

}  // namespace biopsy
