#pragma once

#include "base/monitor.h"
#include "profile/recording.h"

namespace biopsy {

struct ProfileOptions {
  enum class Mode : uint8_t { kCpu, kWall };

  Mode mode = Mode::kCpu;
  uint32_t rate = 100;         // samples a second, of each thread
  bool parked_fibers = false;  // in wall mode, those that have no thread too

  // Otherwise unnamed fibers and threads are labelled by spawn site alone, so that a server's
  // endless short ones take no memory.
  bool tells_fibers_apart = false;

  bool by_request = false;  // in wall mode

  std::string process;  // for Owner::process
  std::string symbols_file;
  bool waits_for_start = true;  // else a runtime that cannot be read yet is an Error at once

  // For an exact profile: only under this method, and at most so many calls of it.
  std::string focus;
  std::optional<uint64_t> most_calls;
};

// Adds one process's stacks to a Recording, which it may share with other processes' profilers. No
// two calls are made at once.
class Profiler {
 public:
  virtual ~Profiler() = default;

  // On a sampler's thread, `rate` times a second, jittered. False when it has all it wants, or the
  // process has exited or runs another program.
  virtual bool tick() = 0;

  // Whether times come out right even when ticks are late.
  virtual bool makes_up_for_missed_ticks() const { return false; }

  // On the command's thread, a few times a second.
  virtual void meanwhile(Monitor& /*monitor*/) {}

  // Leaves the target as it was, if it is still there, and completes the recording.
  virtual void finish(Monitor& monitor) = 0;
};

}  // namespace biopsy
