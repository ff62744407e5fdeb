#include "crystal/fibers/context_switch.h"

#include "crystal/arch/machine.h"

namespace biopsy::crystal {

std::optional<StackTop> parked_top(Processor processor, const Memory& stack, Address stack_top) {
  return machine_of(processor).parked_top(stack, stack_top);
}

ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers) {
  return machine_of(registers.processor).running_top(code, stack, registers);
}

// Fiber#makecontext leaves less above the entry point than any call would have.
bool is_unstarted(const StackTop& top, Address stack_bottom) {
  return top.after_call &&
         stack_bottom - top.registers.stack_pointer() <= Unwinder::kMostBytesUnderFirstFrame;
}

SystemCall system_call_of(int64_t number, Processor processor) {
  const std::string_view name = architecture_of(processor).name_of_call(number);
  if (name == "futex") return SystemCall::kWaitForLock;
  if (name == "rt_sigsuspend") return SystemCall::kWaitForSignal;
  if (name.starts_with("epoll_") || name == "io_uring_enter") return SystemCall::kWaitForEvents;
  return number < 0 ? SystemCall::kNone : SystemCall::kOther;
}

SystemCall system_call_of(const Registers& registers) {
  return system_call_of(registers.system_call, registers.processor);
}

}  // namespace biopsy::crystal
