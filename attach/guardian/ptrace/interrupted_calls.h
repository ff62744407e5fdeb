#pragma once

#include <map>
#include <optional>
#include <vector>

#include "attach/arch/machine.h"
#include "attach/undo/change.h"

namespace biopsy {

// The kernel restarts most system calls after a stop, but fails some with EINTR, above all those
// with a timeout. This has them made again. Make it just before the stop.
class InterruptedCalls {
 public:
  InterruptedCalls(int pid, const std::vector<int>& threads);

  // Whether a stop can fail a call of this number.
  static bool may_fail(int64_t number);

  // Call it once they have stopped, before any is made to run a call of ours.
  void note_stop();

  // The registers with which a stopped thread should go on, unless they are those that it has.
  std::optional<Registers> mend(const Thread& thread, const Memory& memory,
                                const WriteMemory& write) const;

 private:
  // Of a thread that was blocked in such a call.
  struct Wait {
    std::optional<Clock::time_point> since;  // at the latest
    uint64_t switches = 0;                   // how often it had blocked
    std::optional<uint64_t> first_argument;
  };

  std::optional<Duration> time_waited(int thread) const;
  std::optional<Clock::time_point> noted_start(const Thread& thread, const Memory& memory) const;
  std::optional<Registers> mend_socket_call(const Thread& thread, const machine::SystemCall& call,
                                            const Memory& memory, const WriteMemory& write) const;

  int pid_;
  bool was_suspended_;  // then it was not our stop that failed them
  std::map<int, Wait> waits_;
};

}  // namespace biopsy
