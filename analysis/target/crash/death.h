#pragma once

#include <optional>
#include <string>

#include "target/crash/signal_frames.h"
#include "target/unwind/unwinder.h"

namespace biopsy {

// How a process came to die. Where the handler of a fault raised another signal, as Ruby's does
// after its crash report, this is of the fault.
struct Death {
  Signal signal;
  int last_signal = 0;  // the one that ended it
  Thread thread;        // with the registers that it had when `signal` came

  // Where to start unwinding it.
  StackTop top(const Modules& modules) const;

  // Of a fault, where the processor tells it.
  std::optional<Address> address() const;

  // The process that sent the signal, unless the thread brought it on itself. 0 stands for the
  // kernel, and for a process outside the pid namespace.
  std::optional<int> sender(int own_pid) const;
};

// What a Target that is a core has besides.
class RecordedProcess {
 public:
  virtual ~RecordedProcess() = default;

  virtual int pid() const = 0;
  virtual std::string title() const = 0;
  virtual bool lacks_libraries() const = 0;

  // Null if it lived on, as after gcore.
  virtual const Death* death() const = 0;
};

inline const Death* death_of(const Target& target) {
  const auto* recorded = dynamic_cast<const RecordedProcess*>(&target);
  return recorded != nullptr ? recorded->death() : nullptr;
}

// Whether this is the program's own failure, unlike the SIGTRAP or SIGQUIT at which a debugger
// may have stopped a healthy one.
bool is_failure(int signal);

// From the signal that ended a process and the thread that took it, back through any handlers.
Death trace_death(const Target& target, const Thread& thread, const Signal& last);

}  // namespace biopsy
