#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/duration.h"
#include "base/io/sink.h"
#include "target/operand.h"
#include "target/target.h"

namespace biopsy {

// Code that ran in a copy crashed or deadlocked. The target is unharmed, and another copy may fare
// better.
class CopyFailed : public Error {
 public:
  using Error::Error;
};

// A frozen duplicate of a target, killed when this object goes. Every thread of the target exists
// in it, but runs only when asked, one at a time, and can reach nothing outside the copy. No
// timeout ever expires there.
class Copy : public Memory {
 public:
  struct Progress {
    enum class State : uint8_t { kTrapped, kAllBlocked, kStillRunning };
    State state;
    int thread;  // the one that is trapped
  };

  // Calling this function stops the caller, and ends run() with kTrapped.
  static constexpr Address kTrap{0xb10};

  // How long the target stood still for this copy.
  virtual Duration pause() const = 0;

  // As they were at the instant of the copy, the main thread first.
  virtual const std::vector<Thread>& threads() const = 0;

  // Its resident memory, without files' pages.
  virtual uint64_t anonymous_bytes() const = 0;

  // Fresh zeroed memory.
  virtual Address allocate(size_t bytes) = 0;
  virtual void write(Address address, std::string_view bytes) = 0;

  // Calls a C function on a thread's stack, and then puts the thread back as it was. Other threads
  // run only while it waits for a lock of theirs.
  virtual uint64_t call(int thread, Address function, const std::vector<uint64_t>& arguments) = 0;

  // Lets the threads run for a moment.
  virtual Progress run() = 0;

  // Fails the system call that the thread is blocked in, as a signal would.
  virtual void interrupt(int thread) = 0;

  // Puts machine code where it can run.
  virtual Address place_code(std::string_view code) = 0;

  // Makes a function that calls `function` with these arguments.
  virtual Address bind(Address function, const std::vector<Operand>& arguments) = 0;

  // Sends the callers of `function` to `replacement`. Gives the bytes that undo it, for write().
  virtual std::string redirect(Address function, Address replacement) = 0;

  // A descriptor of the copy. What call() writes to it arrives in `sink`.
  virtual int open_output(Sink& sink) = 0;

  // Puts a NUL-terminated string into fresh memory.
  Address place(std::string_view text) {
    const Address address = allocate(text.size() + 1);
    write(address, text);
    return address;
  }

  void write_word(Address address, uint64_t word) {
    write(address, {reinterpret_cast<const char*>(&word), sizeof word});
  }
};

}  // namespace biopsy
