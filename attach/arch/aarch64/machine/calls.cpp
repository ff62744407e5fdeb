// How functions and system calls are called.

#include <linux/audit.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>
#include <ctime>

#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "attach/arch/machine.h"

namespace biopsy::machine {
namespace {

using namespace aarch64;
using Phase = Registers::Phase;

void forget_system_call(Registers& registers) {
  registers.system_call = -1;
  registers.phase = Phase::kInside;
}

}  // namespace

// A signal's frame has the program counter, the flags and a spare word before its vector registers.
std::vector<Address> interrupted_places(std::span<const uint64_t> stack) {
  std::vector<Address> places;
  for (size_t at = 3; at < stack.size(); ++at) {
    if (stack[at] == kVectorRecordHeader) places.emplace_back(stack[at - 3]);
  }
  return places;
}

PreparedCall prepare_call(const Registers& interrupted, Address function,
                          const std::vector<uint64_t>& arguments, Address return_address) {
  Registers registers = interrupted;
  set_arguments(registers, kArchitecture.call_arguments, arguments);
  registers[kSp] &= ~uint64_t{15};
  registers[kPc] = function.value();
  registers[kLr] = return_address.value();
  registers[kFlags] &= ~kBranchType;
  forget_system_call(registers);
  return {registers};
}

void return_at_once(Registers& registers, const Memory& /*memory*/) {
  registers[kPc] = registers[kLr];
  registers[kFlags] &= ~kBranchType;
}

std::string_view system_call_instruction() {
  return {reinterpret_cast<const char*>(&kSystemCall), sizeof kSystemCall};
}

void prepare_system_call(Registers& registers, Address instruction, const SystemCall& call) {
  set_arguments(registers, kArchitecture.system_call_arguments, call.arguments);
  registers[kCallNumber] = call.number;
  registers[kPc] = instruction.value();
  registers[kFlags] &= ~kBranchType;
  forget_system_call(registers);
}

void repeat_system_call(Registers& entering) {
  entering[kPc] -= kInstructionBytes;
  forget_system_call(entering);
}

void finish_system_call(Registers& entering, int64_t result) {
  if (entering.phase == Phase::kRewound) entering[kPc] += kInstructionBytes;
  entering[kX0] = result;
  forget_system_call(entering);
}

std::optional<size_t> register_hidden_in_system_calls() {
  return 7;
}

// With a deadline in place of a length, starting afresh does no harm.
bool hides_restart(const Registers& stopped) {
  if (stopped.phase != Phase::kRewound) return false;
  const int64_t call = stopped.system_call;
  return call == SYS_nanosleep ||
         (call == SYS_clock_nanosleep && (stopped[kX1] & TIMER_ABSTIME) == 0) ||
         (call == SYS_futex && (stopped[kX1] & FUTEX_CMD_MASK) == FUTEX_WAIT && stopped[3] != 0);
}

bool result_replaces_argument() {
  return true;
}

void restart_system_call(Registers& interrupted, const SystemCall& call) {
  prepare_system_call(interrupted, start_of_system_call(interrupted), call);
}

// A return, or the test for an error that ends one of glibc's wrappers.
bool drops_arguments(std::string_view code) {
  Instruction next = Instruction::at(code, 0);
  if (next.is(0xffffffe0, 0xaa0003e0)) next = Instruction::at(code, kInstructionBytes);  // mov
  return next.word == kReturn || next.word == 0xb140041f || next.word == 0xb13ffc1f;
}

// The kernel has set it to start again already.
Registers as_resumed(Registers stopped, ResumedIn where) {
  if (where == ResumedIn::kCopy && stopped.phase == Phase::kRewound &&
      stopped.system_call == SYS_restart_syscall) {
    finish_system_call(stopped, -EINTR);
  }
  forget_system_call(stopped);
  return stopped;
}

bool waive_landing_pad(Registers& registers) {
  const bool needs_one = (registers[kFlags] & kBranchType) != 0;
  registers[kFlags] &= ~kBranchType;
  return needs_one;
}

std::string_view breakpoint() {
  return {"\0\0\x20\xd4", kInstructionBytes};  // brk 0
}

Address breakpoint_before(const Registers& trapped) {
  return trapped.program_counter();
}

uint32_t audit_architecture() {
  return AUDIT_ARCH_AARCH64;
}

}  // namespace biopsy::machine
