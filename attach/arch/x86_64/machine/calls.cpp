// How functions and system calls are called.

#include <linux/audit.h>
#include <sys/syscall.h>

#include <cerrno>
#include <utility>

#include "arch/x86_64/registers.h"
#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

namespace biopsy::machine {
namespace {

using namespace x86_64;

constexpr int64_t kNoSystemCall = -1;
constexpr uint64_t kDirectionAndTrapFlags = 0x500;

}  // namespace

// A signal's frame has rip, the flags and the code segment in a row, as a return address has not.
std::vector<Address> interrupted_places(std::span<const uint64_t> stack) {
  std::vector<Address> places;
  for (size_t at = 0; at + 2 < stack.size(); ++at) {
    if (static_cast<uint16_t>(stack[at + 2]) == kUserCodeSegment) places.emplace_back(stack[at]);
  }
  return places;
}

PreparedCall prepare_call(const Registers& interrupted, Address function,
                          const std::vector<uint64_t>& arguments, Address return_address) {
  Registers registers = interrupted;
  set_arguments(registers, kArchitecture.call_arguments, arguments);
  registers[kRsp] = (registers.start_of_live_stack().value() & ~uint64_t{15}) - sizeof(uint64_t);
  registers[kRip] = function.value();
  registers[kRax] = 0;
  registers.system_call = kNoSystemCall;
  registers[kFlags] &= ~kDirectionAndTrapFlags;
  return {registers, bytes_of(return_address)};
}

void return_at_once(Registers& registers, const Memory& memory) {
  registers[kRip] = memory.read<uint64_t>(registers.stack_pointer());
  registers[kRsp] += sizeof(uint64_t);
}

std::string_view system_call_instruction() {
  return kSystemCallInstruction;
}

void prepare_system_call(Registers& registers, Address instruction, const SystemCall& call) {
  set_arguments(registers, kArchitecture.system_call_arguments, call.arguments);
  registers[kRax] = call.number;
  registers[kRip] = instruction.value();
  registers.system_call = kNoSystemCall;
}

void repeat_system_call(Registers& entering) {
  entering[kRax] = std::exchange(entering.system_call, kNoSystemCall);
  entering[kRip] -= kSystemCallInstruction.size();
}

void finish_system_call(Registers& entering, int64_t result) {
  entering[kRax] = result;
  entering.system_call = kNoSystemCall;
}

std::optional<size_t> register_hidden_in_system_calls() {
  return std::nullopt;
}

bool hides_restart(const Registers& /*stopped*/) {
  return false;
}

bool result_replaces_argument() {
  return false;
}

std::optional<uint64_t> last_first_argument(int /*thread*/) {
  return std::nullopt;
}

void restart_system_call(Registers& interrupted, const SystemCall& call) {
  constexpr int64_t kRestartWithoutHandler = -514;
  set_arguments(interrupted, kArchitecture.system_call_arguments, call.arguments);
  interrupted[kRax] = kRestartWithoutHandler;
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
  const int64_t error = system_call_of(stopped) ? -static_cast<int64_t>(stopped[kRax]) : 0;
  if (error >= 512 && error <= 514) {
    repeat_system_call(stopped);
  } else if (error == 516 && where == ResumedIn::kSameThread) {
    stopped.system_call = SYS_restart_syscall;
    repeat_system_call(stopped);
  } else if (error == 516) {
    finish_system_call(stopped, -EINTR);
  }
  stopped.system_call = kNoSystemCall;
  return stopped;
}

bool waive_landing_pad(Registers& /*registers*/) {
  return false;
}

std::string_view breakpoint() {
  return "\xcc";
}

Address breakpoint_before(const Registers& trapped) {
  return trapped.program_counter() - 1;
}

uint32_t audit_architecture() {
  return AUDIT_ARCH_X86_64;
}

}  // namespace biopsy::machine
