#include "attach/stack_sampling/registers.h"

#include <cerrno>

namespace biopsy::sampling {
namespace {

// In the order of the kernel's perf_event_x86_regs, without the flags and the segments.
constexpr uint64_t Registers::*kFromPerf[] = {
    &Registers::rax, &Registers::rbx, &Registers::rcx, &Registers::rdx, &Registers::rsi,
    &Registers::rdi, &Registers::rbp, &Registers::rsp, &Registers::rip, &Registers::r8,
    &Registers::r9,  &Registers::r10, &Registers::r11, &Registers::r12, &Registers::r13,
    &Registers::r14, &Registers::r15};

}  // namespace

uint64_t perf_register_mask() {
  return 0xff01ff;
}

Registers registers_from_perf(std::span<const uint64_t> values) {
  Registers registers{.orig_rax = ~uint64_t{0}};
  for (size_t index = 0; index < values.size() && index < std::size(kFromPerf); ++index) {
    registers.*kFromPerf[index] = values[index];
  }
  return registers;
}

Registers registers_of_blocked(const KernelThread::State& state) {
  return {.orig_rax = static_cast<uint64_t>(state.system_call),
          .rip = state.program_counter.value(),
          .rsp = state.stack_pointer.value()};
}

bool was_asleep(const Registers& stopped) {
  constexpr int64_t kFirstRestart = 512, kLastRestart = 516;
  const int64_t error = -static_cast<int64_t>(stopped.rax);
  return static_cast<int64_t>(stopped.orig_rax) >= 0 &&
         (error == EINTR || (error >= kFirstRestart && error <= kLastRestart));
}

}  // namespace biopsy::sampling
