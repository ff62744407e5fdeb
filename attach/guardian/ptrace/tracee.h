#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <string_view>

#include "arch/registers.h"
#include "base/duration.h"
#include "target/memory/memory.h"

namespace biopsy::guardian {

// The thread was killed while we held it.
class TraceeGone : public std::exception {};

// One thread under ptrace. All but seize(), interrupt() and the waits need it stopped.
class Tracee : public Memory {
 public:
  struct Event {
    enum class Kind { kInterrupted, kSystemCall, kSignal, kExited };
    Kind kind;
    int signal = 0;  // to be delivered, or the one that killed it
  };
  enum class Until { kSignal, kSystemCall };

  explicit Tracee(int id) : id_(id) {}

  int id() const { return id_; }

  // False, with errno set, if the kernel refuses. Only a copy may be killed with its tracer.
  enum class IfWeDie { kCarryOn, kKillIt };
  [[nodiscard]] bool seize(IfWeDie fate) const;
  void interrupt() const;
  void resume(Until until, int signal = 0) const;
  void detach() const;

  // A stop stays on record until resume(), so a signal that it holds is delivered even if we die.
  std::optional<Event> poll_event() const;
  std::optional<Event> wait_event(Clock::time_point deadline) const;

  Registers registers() const;
  void set_registers(const Registers& registers) const;
  std::string vector_registers() const;
  std::string vector_registers_in_use() const;  // without the zeros at their end
  void set_vector_registers(const std::string& bytes) const;
  uint64_t signal_mask() const;
  void set_signal_mask(uint64_t mask) const;
  Address fault_address() const;

  // What it stopped for. Nothing in a stop of its whole process.
  std::optional<siginfo_t> signal_info() const;
  void set_signal_info(const siginfo_t& info) const;

  size_t read_some(Address address, std::span<std::byte> into) const override;

  // Writes to code too. Throws an Error where nothing is mapped.
  void write(Address address, std::string_view bytes) const;

 private:
  int id_;
};

// Returns when any tracee may have an event, or at the deadline. SIGCHLD must be blocked.
void wait_for_any_tracee(Clock::time_point deadline);

}  // namespace biopsy::guardian
