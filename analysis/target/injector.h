#pragma once

#include <string>
#include <vector>

#include "arch/registers.h"
#include "base/duration.h"
#include "base/io/sink.h"
#include "target/operand.h"

namespace biopsy {

// Runs code in the target itself, for a change that the user asked for. Whatever it starts there
// has to finish without us, since we may be killed at any moment.
class Injector {
 public:
  // Calls of C functions, made in order. The last one's result is the routine's.
  struct Routine {
    struct Step {
      // No call at all.
      static Step store(Operand value, Address at) { return {0, {value}, at}; }

      Operand function;
      std::vector<Operand> arguments;
      Address result;  // where to store it, if anywhere
    };
    std::vector<Step> steps;
  };

  virtual ~Injector() = default;

  // How long the target has stood still for this injector.
  virtual Duration pause() const = 0;

  // Interrupts the main thread as a signal would, so `function` must be safe in a signal handler.
  virtual uint64_t call(Address function, const std::vector<uint64_t>& arguments) = 0;

  // The same, but only if the main thread is still blocked with this stack pointer.
  virtual bool call_if_at(Address stack_pointer, Address function,
                          const std::vector<uint64_t>& arguments) = 0;

  // At this instant.
  virtual Registers main_thread() = 0;

  // Writes to code too.
  virtual void write(Address address, std::string_view bytes) = 0;

  // Machine code that runs at any address.
  virtual std::string compile(const Routine& routine) const = 0;

  // Starts to empty one of the target's pipes. It is emptied to its end even if the command is
  // suspended or killed, so the target never waits.
  virtual void start_draining(int descriptor) = 0;

  // Gives all that has come through it.
  virtual void finish_draining(Sink& out) = 0;
};

}  // namespace biopsy
