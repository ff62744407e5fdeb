#include "target/crash/death.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

namespace biopsy {
namespace {

constexpr int kMostHandlers = 8;

// A stack that can be followed to its end says which handlers are still under way.
bool is_under_way(const SignalFrame& frame, const Backtrace& trace) {
  return !trace.error.empty() ||
         std::ranges::count(trace.instructions, frame.interrupted.program_counter()) > 0;
}

}  // namespace

Signal Signal::of(std::string_view siginfo) {
  struct {
    int number, error, code, padding;
    uint64_t detail;
  } start{};
  siginfo.copy(reinterpret_cast<char*>(&start), sizeof start);
  return {start.number, start.code, start.detail};
}

// A call through a bad pointer faults on arrival, with nothing but its return address pushed.
StackTop Death::top(const Modules& modules) const {
  const Mapping* code = find_mapping(modules.mappings(), thread.registers.program_counter());
  return {.registers = thread.registers, .at_entry = code == nullptr || !code->executable};
}

std::optional<Address> Death::address() const {
  const bool is_fault = signal.code > 0 && signal.code != SI_KERNEL && signal.number != SIGABRT &&
                        is_failure(signal.number);
  return is_fault ? std::optional(Address(signal.detail)) : std::nullopt;
}

std::optional<int> Death::sender(int own_pid) const {
  const auto pid = static_cast<int>(signal.detail);
  if (signal.code == SI_USER || signal.code == SI_QUEUE) return pid;
  if (signal.code == SI_TKILL) return pid != own_pid ? std::optional(pid) : std::nullopt;
  return signal.number == SIGQUIT || signal.number == SIGXCPU ? std::optional(0) : std::nullopt;
}

bool is_failure(int signal) {
  return std::ranges::count(std::array{SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS}, signal) >
         0;
}

Death trace_death(const Target& target, const Thread& thread, const Signal& last) {
  const Modules modules(target);
  const std::unique_ptr<Unwinder> unwinder = make_unwinder(target, modules);
  Death death{last, last.number, thread};
  for (int handlers = 0;; ++handlers) {
    const Backtrace trace = unwinder->unwind(death.top(modules), target, Address(UINT64_MAX));
    const std::vector<SignalFrame> frames = find_signal_frames(target, death.thread.registers);
    const auto earlier = std::ranges::find_if(frames, [&](const SignalFrame& frame) {
      return is_failure(frame.signal.number) && is_under_way(frame, trace);
    });
    if (earlier == frames.end() || handlers == kMostHandlers) return death;
    death.signal = earlier->signal;
    death.thread.registers = earlier->interrupted;
  }
}

}  // namespace biopsy
