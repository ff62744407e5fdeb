#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/duration.h"

namespace biopsy {

// What the kernel says of one thread, without a stop and in microseconds.
class KernelThread {
 public:
  struct State {
    enum class Kind : uint8_t { kRunnable, kBlocked, kStopped };

    Kind kind = Kind::kRunnable;  // on a CPU, or waiting for one
    int64_t system_call = -1;     // in which it is blocked; none for a page fault

    bool operator==(const State&) const = default;
  };

  // Both move at the moment when the thread is given a CPU.
  struct Turns {
    uint64_t count = 0;
    Duration waited{};  // for a CPU, in all
  };

  virtual ~KernelThread() = default;

  // As the machine that runs biopsy numbers it.
  virtual int id() const = 0;

  // Nothing once it has ended.
  virtual std::optional<State> state() const = 0;

  // Nothing, too, if the kernel does not count them.
  virtual std::optional<Turns> turns() const = 0;
};

// A Target that is a live process is also this. The ids are those that the process itself sees.
class KernelThreads {
 public:
  virtual ~KernelThreads() = default;

  virtual int own_id_of_main_thread() const = 0;

  // Null if there is no such thread, or the kernel will not tell.
  virtual std::unique_ptr<KernelThread> watch_thread(int own_id) const = 0;
};

}  // namespace biopsy
