#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/duration.h"
#include "target/stack_tap.h"
#include "target/target.h"

namespace biopsy {

// What the kernel says of one thread, without a stop and in microseconds.
class KernelThread {
 public:
  struct State {
    enum class Kind : uint8_t { kRunnable, kBlocked, kStopped };

    Kind kind = Kind::kRunnable;  // on a CPU, or waiting for one
    int64_t system_call = -1;     // in which it is blocked; none for a page fault

    // Where it is in its own code, unless it is runnable.
    Address stack_pointer;
    Address program_counter;

    bool operator==(const State&) const = default;
  };

  // Both move at the moment when the thread is given a CPU.
  struct Turns {
    uint64_t count = 0;
    Duration waited{};  // for a CPU, in all
    Duration ran{};     // on one, in all; it may lag by a tick of the kernel's
  };

  virtual ~KernelThread() = default;

  // As the machine that runs biopsy numbers it.
  virtual int id() const = 0;

  // Nothing once it has ended.
  virtual std::optional<State> state() const = 0;

  // Nothing, too, if the kernel does not count them.
  virtual std::optional<Turns> turns() const = 0;

  // Of a runnable thread: whether it is on a CPU, or was until the caller took that from it. One
  // that has waited for longer is wherever it was preempted, which is no fair sample of its work.
  // True where the kernel does not tell.
  virtual bool was_just_running() const = 0;
};

// A Target that is a live process is also this. The ids are those that the process itself sees.
class KernelThreads {
 public:
  virtual ~KernelThreads() = default;

  virtual int own_id_of_main_thread() const = 0;

  // Null if there is no such thread, or the kernel will not tell.
  virtual std::unique_ptr<KernelThread> watch_thread(int own_id) const = 0;

  // Throws if there is no way to see where its threads run.
  virtual std::unique_ptr<StackTap> tap_stacks(const StackTap::Plan& plan) const = 0;
};

// Throws for a target that is not a live process.
inline const KernelThreads& kernel_threads_of(const Target& target) {
  const auto* kernel = dynamic_cast<const KernelThreads*>(&target);
  if (kernel != nullptr && target.is_live()) return *kernel;
  throw Error(target.name() + " does not run, so it cannot be sampled.",
              "Name a process with -p PID.");
}

}  // namespace biopsy
