// The ways into stub.S, and out of it.

#include <elf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "attach/arch/stub_labels.h"

extern "C" const char biopsy_stub_save_vectors[];

namespace biopsy::machine {
namespace {

using namespace aarch64;

// With the records of the largest vector registers.
constexpr uint64_t kFrameBytes = 10240;

// In the end of a frame's siginfo, which the kernel ignores.
struct Orders {
  uint64_t saves_scalable_vectors;
  uint64_t restarts_call;  // rt_sigreturn would forget what restart_syscall needs
};

struct EntryBlock {
  SignalContext frame;
  uint64_t place_of_frame;
  uint64_t save_vectors;
  std::array<uint64_t, 6> arguments;
  uint64_t function;  // null makes the entry do nothing
  uint64_t process, thread, signal;
  uint64_t resume;
};

Address in_stub(Address stub, const char* label) {
  return stub + (label - biopsy_stub_start);
}

uint64_t place_of_frame(const Registers& interrupted) {
  return place_for_note(interrupted).value() / 16 * 16 - kFrameBytes;
}

// No register is free for a jump back, so the thread returns as from a signal's handler.
SignalContext frame_for(const Registers& interrupted, uint64_t signal_mask) {
  constexpr uint64_t kInvalidFlags = 0x7fff;  // so that its stack for signals stays as it is
  SignalContext frame{.other_stack_flags = kInvalidFlags, .mask = signal_mask};
  std::copy_n(interrupted.words.begin(), frame.registers.size(), frame.registers.begin());
  const bool restarts = interrupted.phase == Registers::Phase::kRewound &&
                        interrupted.system_call == SYS_restart_syscall;
  if (restarts) frame.registers[kPc] += kInstructionBytes;
  // A system call ends the life of all that SVE adds.
  const Orders orders{vector_register_set() == NT_ARM_SVE && !interrupted.is_in_system_call(),
                      restarts};
  std::memcpy(std::end(frame.siginfo) - sizeof orders, &orders, sizeof orders);
  return frame;
}

}  // namespace

PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               Address function, const std::vector<uint64_t>& arguments) {
  PreparedCall call = prepare_call(interrupted, in_stub(stub, biopsy_stub_call), arguments, {});
  call.registers[kScratch] = (function ? function : stub).value();
  call.registers[kSp] = place_of_frame(interrupted);
  call.stack = bytes_of(frame_for(interrupted, signal_mask));
  return call;
}

// At the call's entry, x0 is still its first argument.
std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub) {
  if (after_system_call.program_counter() != in_stub(stub, biopsy_stub_resumed) ||
      after_system_call[kX0] != 0) {
    return std::nullopt;
  }
  return after_system_call[kX19];
}

void repeat_end_of_stub_call(Registers& after_system_call, Address stub) {
  after_system_call.system_call = -1;
  set_program_counter(after_system_call, in_stub(stub, biopsy_stub_resume));
}

bool stub_call_loses_vectors() {
  return true;
}

size_t bytes_after_entry() {
  return sizeof(EntryBlock);
}

EntryCall prepare_entry_call(const Registers& interrupted, Address place, Address stub,
                             Address function, const std::vector<uint64_t>& arguments,
                             const SignalToSelf& when_done) {
  EntryBlock block{.frame = frame_for(interrupted, 0),
                   .place_of_frame = place_of_frame(interrupted),
                   .save_vectors = in_stub(stub, biopsy_stub_save_vectors).value(),
                   .process = static_cast<uint64_t>(when_done.process),
                   .thread = static_cast<uint64_t>(when_done.thread),
                   .signal = static_cast<uint64_t>(when_done.signal),
                   .resume = in_stub(stub, biopsy_stub_resume).value()};
  std::ranges::copy(arguments, block.arguments.begin());
  const std::string idle = std::string(entry()) + bytes_of(block);
  block.function = (function ? function : stub).value();
  return {.start = place,
          .end = place + (biopsy_entry_stopped - biopsy_entry_start),
          .armed = std::string(entry()) + bytes_of(block),
          .idle = idle};
}

int64_t result_of_entry_call(const Registers& at_end) {
  return static_cast<int64_t>(at_end[kX19]);
}

}  // namespace biopsy::machine
