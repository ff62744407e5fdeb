// How functions and system calls are called.

#include <sys/syscall.h>

#include <cerrno>
#include <utility>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

namespace biopsy::machine {
namespace {

constexpr uint64_t kNoSystemCall = ~uint64_t{0};
constexpr uint64_t kRedZone = 128;
constexpr uint64_t kSystemCallBytes = 2;
constexpr uint64_t kDirectionAndTrapFlags = 0x500;

using Field = uint64_t Registers::*;
constexpr Field kCallArguments[] = {&Registers::rdi, &Registers::rsi, &Registers::rdx,
                                    &Registers::rcx, &Registers::r8,  &Registers::r9};
constexpr Field kSystemCallArguments[] = {&Registers::rdi, &Registers::rsi, &Registers::rdx,
                                          &Registers::r10, &Registers::r8,  &Registers::r9};

}  // namespace

void require_supported() {
#if !defined(__x86_64__)
  throw Error("attaching to a process is supported only on x86-64.",
              "Write a dump from inside the process; biopsy reads files on any machine.");
#endif
}

Address start_of_live_stack(const Registers& registers) {
  return registers.stack_pointer() - kRedZone;
}

Registers registers_of_frame(uint64_t program_counter, uint64_t stack_pointer,
                             uint64_t frame_pointer) {
  return {.rbp = frame_pointer, .rip = program_counter, .rsp = stack_pointer};
}

// A signal's frame has rip, the flags and the code segment in a row, as a return address has not.
std::vector<Address> interrupted_places(std::span<const uint64_t> stack) {
  constexpr uint16_t kUserCodeSegment = 0x33;
  std::vector<Address> places;
  for (size_t at = 0; at + 2 < stack.size(); ++at) {
    if (static_cast<uint16_t>(stack[at + 2]) == kUserCodeSegment) places.emplace_back(stack[at]);
  }
  return places;
}

PreparedCall prepare_call(const Registers& interrupted, Address function,
                          const std::vector<uint64_t>& arguments, Address return_address) {
  Registers registers = interrupted;
  for (size_t i = 0; i < arguments.size(); ++i) registers.*kCallArguments[i] = arguments[i];
  registers.rsp = ((registers.rsp - kRedZone) & ~uint64_t{15}) - sizeof(uint64_t);
  registers.rip = function.value();
  registers.rax = 0;
  registers.orig_rax = kNoSystemCall;
  registers.eflags &= ~kDirectionAndTrapFlags;
  return {registers, bytes_of(return_address)};
}

uint64_t return_value(const Registers& registers) {
  return registers.rax;
}

void return_at_once(Registers& registers, const Memory& memory) {
  registers.rip = memory.read<uint64_t>(registers.stack_pointer());
  registers.rsp += sizeof(uint64_t);
}

std::optional<SystemCall> system_call_of(const Registers& registers) {
  if (!registers.is_in_system_call()) return std::nullopt;
  SystemCall call{static_cast<int64_t>(registers.orig_rax)};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    call.arguments[i] = registers.*kSystemCallArguments[i];
  }
  return call;
}

Address start_of_system_call(const Registers& just_after) {
  return just_after.program_counter() - kSystemCallBytes;
}

void prepare_system_call(Registers& registers, Address instruction, const SystemCall& call) {
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    registers.*kSystemCallArguments[i] = call.arguments[i];
  }
  registers.rax = call.number;
  registers.rip = instruction.value();
  registers.orig_rax = kNoSystemCall;
}

void replace_system_call(Registers& entering, int64_t number) {
  entering.orig_rax = number;
}

void repeat_system_call(Registers& entering) {
  entering.rax = std::exchange(entering.orig_rax, kNoSystemCall);
  entering.rip -= kSystemCallBytes;
}

void finish_system_call(Registers& entering, int64_t result) {
  entering.rax = result;
  entering.orig_rax = kNoSystemCall;
}

void restart_system_call(Registers& interrupted, const SystemCall& call) {
  constexpr int64_t kRestartWithoutHandler = -514;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    interrupted.*kSystemCallArguments[i] = call.arguments[i];
  }
  interrupted.rax = kRestartWithoutHandler;
}

// A return, or the test for an error that ends one of glibc's wrappers.
bool drops_arguments(std::string_view code) {
  using namespace std::string_view_literals;
  if (code.starts_with("\x48\x89") || code.starts_with("\x49\x89")) code.remove_prefix(3);  // mov
  return code.starts_with('\xc3') || code.starts_with("\x48\x3d\x00\xf0\xff\xff"sv) ||
         code.starts_with("\x48\x3d\x01\xf0\xff\xff");
}

Registers as_resumed(Registers stopped, ResumedIn where) {
  // The kernel's ERESTARTSYS to ERESTARTNOHAND, and ERESTART_RESTARTBLOCK.
  const int64_t error = system_call_of(stopped) ? -static_cast<int64_t>(stopped.rax) : 0;
  if (error >= 512 && error <= 514) {
    repeat_system_call(stopped);
  } else if (error == 516 && where == ResumedIn::kSameThread) {
    replace_system_call(stopped, SYS_restart_syscall);
    repeat_system_call(stopped);
  } else if (error == 516) {
    finish_system_call(stopped, -EINTR);
  }
  stopped.orig_rax = kNoSystemCall;
  return stopped;
}

Address breakpoint_before(const Registers& trapped) {
  return trapped.program_counter() - 1;
}

void set_program_counter(Registers& registers, Address address) {
  registers.rip = address.value();
}

}  // namespace biopsy::machine
