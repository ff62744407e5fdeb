#include "crystal/fibers/context_switch.h"

#include <algorithm>

namespace biopsy::crystal {
namespace {

struct SavedContext {
  uint64_t r15, r14, r13, r12, rbp, rbx, rdi, return_address;
};

// Fiber.swapcontext is these pushes, a few moves that end by changing stacks, and these pops. It is
// found by its bytes, since a stripped program has no name for it.
constexpr std::string_view kPushes = "\x57\x53\x55\x41\x54\x41\x55\x41\x56\x41\x57";
constexpr std::string_view kPops = "\x41\x5f\x41\x5e\x41\x5d\x41\x5c\x5d\x5b\x5f\xc3";
constexpr size_t kLongestSwitch = 64;

// The bytes of stack that some pushes or pops move. 0x41 is a prefix.
uint64_t bytes_moved(std::string_view code) {
  return sizeof(uint64_t) * (code.size() - std::count(code.begin(), code.end(), '\x41'));
}

}  // namespace

std::optional<StackTop> parked_top(const Memory& stack, Address stack_top) {
  const auto saved = stack.try_read<SavedContext>(stack_top);
  if (!saved) return std::nullopt;
  return StackTop{.registers = {.r15 = saved->r15,
                                .r14 = saved->r14,
                                .r13 = saved->r13,
                                .r12 = saved->r12,
                                .rbp = saved->rbp,
                                .rbx = saved->rbx,
                                .rip = saved->return_address,
                                .rsp = stack_top.value() + sizeof(SavedContext)},
                  .after_call = true};
}

ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers) {
  const CopiedMemory around(code, registers.program_counter() - kLongestSwitch, 2 * kLongestSwitch);
  const std::string_view bytes = around.bytes();
  const size_t here = kLongestSwitch;
  const size_t pushes = bytes.rfind(kPushes, here);
  const size_t pops = bytes.find(kPops, pushes);
  if (pops == bytes.npos || here >= pops + kPops.size()) return {StackTop{registers}};

  const Address stack_pointer = registers.stack_pointer();
  if (here >= pops) {
    return {parked_top(stack, stack_pointer - bytes_moved(bytes.substr(pops, here - pops)))};
  }
  // No register has changed yet but the stack pointer.
  const Address slot = stack_pointer + bytes_moved(kPushes.substr(0, here - pushes));
  const auto return_address = stack.try_read<uint64_t>(slot);
  if (!return_address) return {};
  StackTop caller{registers, true};
  caller.registers.rip = *return_address;
  caller.registers.rsp = slot.value() + sizeof(uint64_t);
  return {caller, Address(registers.rsi)};
}

bool is_unstarted(const StackTop& top, Address stack_bottom) {
  // Fiber#makecontext leaves one word above the entry point, where a call would have left more.
  return top.after_call && stack_bottom - top.registers.stack_pointer() <= sizeof(uint64_t);
}

SystemCall system_call_of(int64_t number) {
  constexpr int64_t kEpollWait = 232, kEpollPwait = 281, kEpollPwait2 = 441;
  constexpr int64_t kFutex = 202, kSignalSuspend = 130, kIoUringEnter = 426;
  if (number == kFutex) return SystemCall::kWaitForLock;
  if (number == kSignalSuspend) return SystemCall::kWaitForSignal;
  if (number == kEpollWait || number == kEpollPwait || number == kEpollPwait2 ||
      number == kIoUringEnter) {
    return SystemCall::kWaitForEvents;
  }
  return number < 0 ? SystemCall::kNone : SystemCall::kOther;
}

SystemCall system_call_of(const Registers& registers) {
  return system_call_of(static_cast<int64_t>(registers.orig_rax));
}

}  // namespace biopsy::crystal
