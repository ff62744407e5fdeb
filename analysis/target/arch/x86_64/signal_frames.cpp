#include <cerrno>
#include <cstring>

#include "arch/x86_64/registers.h"
#include "target/arch/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::x86_64 {
namespace {

constexpr uint64_t kMostVectorBytes = 32 << 10;
constexpr std::string_view kSystemCall = kSystemCallInstruction;
constexpr int64_t kPause = 34;

// struct rt_sigframe
struct KernelFrame {
  uint64_t return_address, flags, link;
  uint64_t other_stack, other_stack_flags, other_stack_bytes;
  uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip,
      eflags;
  uint16_t cs, gs, fs, ss;
  uint64_t error, trap, old_mask, cr2, vector_state, reserved[8], mask;
  char siginfo[128];
};

// The vector registers are saved just above the frame, and above those is either the interrupted
// stack or the end of the stack for signals.
bool is_plausible(const KernelFrame& frame, uint64_t at) {
  const uint64_t end = at + sizeof frame;
  if (frame.cs != kUserCodeSegment || frame.link != 0 || frame.vector_state - end > 64) {
    return false;
  }
  return frame.rsp - end < kMostVectorBytes ||
         frame.other_stack + frame.other_stack_bytes - end < kMostVectorBytes;
}

Registers interrupted_by(const KernelFrame& f, const Registers& now, const Memory& memory) {
  Registers registers{
      .processor = Processor::kX86_64,
      .words = {f.rax, f.rdx, f.rcx, f.rbx, f.rsi, f.rdi, f.rbp, f.rsp, f.r8, f.r9, f.r10, f.r11,
                f.r12, f.r13, f.r14, f.r15, f.rip, f.eflags, now[kFsBase]}};
  // `syscall` leaves its own end in rcx. Which call it was is kept only if it is to be made again.
  if (CopiedMemory(memory, Address(f.rcx) - kSystemCall.size(), kSystemCall.size()).bytes() ==
      kSystemCall) {
    if (f.rcx == f.rip + kSystemCall.size()) {
      registers.system_call = static_cast<int64_t>(f.rax);
      registers[kRax] = -EINTR;
    } else if (f.rcx == f.rip && f.rax == static_cast<uint64_t>(-EINTR)) {
      registers.system_call = kPause;
    }
  }
  return registers;
}

}  // namespace

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers) {
  // A frame is aligned as a function's is at its entry.
  const Address start = first_readable(memory, Address((registers[kRsp] + 7) / 16 * 16 + 8));
  const CopiedMemory stack(memory, start, kMostBytesOfAHandler);
  std::vector<SignalFrame> frames;
  for (size_t at = 0; at + sizeof(KernelFrame) <= stack.bytes().size(); at += 16) {
    if (stack.bytes()[at + offsetof(KernelFrame, cs)] != kUserCodeSegment) continue;
    KernelFrame frame;
    std::memcpy(&frame, stack.bytes().data() + at, sizeof frame);
    if (!is_plausible(frame, start.value() + at)) continue;
    frames.push_back({Signal::of({frame.siginfo, sizeof frame.siginfo}),
                      interrupted_by(frame, registers, memory)});
    // What lies above the stack for signals is not this thread's.
    if (frame.rsp - (start.value() + at) > kMostBytesOfAHandler) break;
  }
  return frames;
}

}  // namespace biopsy::x86_64
