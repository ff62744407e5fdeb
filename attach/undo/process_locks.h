#pragma once

#include <cstdint>

#include "base/io/descriptor.h"
#include "base/monitor.h"

// What keeps runs of biopsy apart. The locks are on /proc/PID/mem, which belongs to that very
// process, goes with it, and can be opened only by those who may trace it, whichever user they are.
namespace biopsy {

// Waits until no other run has a copy of the process or runs code in it, and keeps the others
// waiting for as long as the result is open.
Descriptor wait_for_turn(int pid, Monitor& monitor);

// Numbered locks, held until the last duplicate of file() is closed.
class ProcessLocks {
 public:
  explicit ProcessLocks(int pid);
  explicit ProcessLocks(Descriptor file) : file_(std::move(file)) {}

  const Descriptor& file() const { return file_; }

  [[nodiscard]] bool try_lock(uint8_t number) const;
  void unlock(uint8_t number) const;
  bool is_held_elsewhere(uint8_t number) const;

  // Whether some run has what wait_for_turn() gives.
  bool is_turn_taken() const;

  // Two runs see each other's locks only if this is the same. It is, unless the process has no
  // /proc of its own.
  uint64_t mount() const;

 private:
  Descriptor file_;
};

}  // namespace biopsy
