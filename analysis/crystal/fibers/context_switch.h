#pragma once

#include <optional>

#include "target/unwind/unwinder.h"

namespace biopsy::crystal {

// Where a parked fiber carries on, from what Fiber.swapcontext pushed at `stack_top`.
std::optional<StackTop> parked_top(Processor processor, const Memory& stack, Address stack_top);

struct ThreadTop {
  std::optional<StackTop> top;

  // The Fiber::Context that the thread has claimed and is about to enter, if any. That fiber says
  // that it runs, but is still parked.
  Address entering;
};

// Where the fiber under a thread is. The unwind tables are wrong inside Fiber.swapcontext, so a
// thread in there is taken out to its caller.
ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers);

// Whether a fiber that is at `top` has yet to run its first instruction.
bool is_unstarted(const StackTop& top, Address stack_bottom);

enum class SystemCall : uint8_t { kNone, kWaitForEvents, kWaitForLock, kWaitForSignal, kOther };

SystemCall system_call_of(int64_t number, Processor processor = kOwnProcessor);
SystemCall system_call_of(const Registers& registers);

}  // namespace biopsy::crystal
