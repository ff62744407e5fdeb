#include "target/crash/signal_frames.h"

#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "target/memory/sampled_memory.h"

namespace biopsy {
namespace {

constexpr uint64_t kMostBytesOfAHandler = 256 << 10;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kMostVectorBytes = 32 << 10;
constexpr uint16_t kUserCodeSegment = 0x33;
constexpr std::string_view kSystemCall = "\x0f\x05";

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
  Registers registers{f.r15, f.r14,      f.r13, f.r12, f.rbp,    f.rbx, f.r11,
                      f.r10, f.r9,       f.r8,  f.rax, f.rcx,    f.rdx, f.rsi,
                      f.rdi, UINT64_MAX, f.rip, f.cs,  f.eflags, f.rsp, f.ss};
  registers.fs_base = now.fs_base;
  // `syscall` leaves its own end in rcx. Which call it was is kept only if it is to be made again.
  if (CopiedMemory(memory, Address(f.rcx) - kSystemCall.size(), kSystemCall.size()).bytes() ==
      kSystemCall) {
    if (f.rcx == f.rip + kSystemCall.size()) {
      registers.orig_rax = f.rax;
      registers.rax = -EINTR;
    } else if (f.rcx == f.rip && f.rax == static_cast<uint64_t>(-EINTR)) {
      registers.orig_rax = SYS_pause;
    }
  }
  return registers;
}

}  // namespace

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers) {
  // A frame is aligned as a function's is at its entry.
  Address start((registers.rsp + 7) / 16 * 16 + 8);
  // A handler that overflowed its stack may have left all that is mapped.
  for (uint64_t skipped = 0; skipped < kMostBytesOfAHandler && !memory.try_read<char>(start);
       skipped += kPageBytes) {
    start = start + (kPageBytes - start.value() % kPageBytes + 8);
  }
  const CopiedMemory stack(memory, start, kMostBytesOfAHandler);
  std::vector<SignalFrame> frames;
  for (size_t at = 0; at + sizeof(KernelFrame) <= stack.bytes().size(); at += 16) {
    if (stack.bytes()[at + offsetof(KernelFrame, cs)] != kUserCodeSegment) continue;
    KernelFrame frame;
    std::memcpy(&frame, stack.bytes().data() + at, sizeof frame);
    if (!is_plausible(frame, start.value() + at)) continue;
    frames.push_back({Signal::of({frame.siginfo, sizeof frame.siginfo}),
                      Address(frame.return_address), interrupted_by(frame, registers, memory)});
    // What lies above the stack for signals is not this thread's.
    if (frame.rsp - (start.value() + at) > kMostBytesOfAHandler) break;
  }
  return frames;
}

}  // namespace biopsy
