// Registers as debuggers name them, and as ptrace takes them.

#include "arch/aarch64/registers.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <cstring>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"
#include "base/io/descriptor.h"
#include "target/arch/machine.h"

namespace biopsy::machine {
namespace {

using namespace aarch64;

// v0 to v31, then the status and the control register.
constexpr size_t kVectors = 32, kVectorBytes = 16, kPlainBytes = 528;

// With SVE, this comes first. Unless its flags say that there is more, the plain registers follow.
struct ScalableHeader {
  uint32_t bytes, most_bytes;
  uint16_t vector_bytes, most_vector_bytes, flags, reserved;
};

ScalableHeader header_of(std::string_view bytes) {
  ScalableHeader header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

bool transfer_set(__ptrace_request what, int thread, int set, void* bytes, size_t count) {
  iovec span{bytes, count};
  return ptrace(what, thread, long{set}, &span) == 0;
}

}  // namespace

Registers read_registers(const SetTransfer& transfer, const Memory& code) {
  Registers registers;
  int number = -1;
  transfer(NT_PRSTATUS, registers.words.data(), kTpidr * sizeof(uint64_t));
  transfer(NT_ARM_TLS, &registers[kTpidr], sizeof(uint64_t));
  transfer(NT_ARM_SYSTEM_CALL, &number, sizeof number);
  registers.system_call = number;
  if (number < 0) find_system_call(registers, code);
  return registers;
}

void write_registers(const Registers& registers, const SetTransfer& transfer) {
  auto words = registers.words;
  int number =
      registers.phase == Registers::Phase::kInside ? static_cast<int>(registers.system_call) : -1;
  transfer(NT_PRSTATUS, words.data(), kTpidr * sizeof(uint64_t));
  transfer(NT_ARM_TLS, &words[kTpidr], sizeof(uint64_t));
  transfer(NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

// The kernel still has it, but shows it only of a thread that it takes to be in a call. Should we
// die meanwhile, that changes nothing for one whose call has returned EINTR.
std::optional<uint64_t> last_first_argument(int thread) {
  uint64_t result = 0;
  int number = SYS_getpid;
  if (!transfer_set(PTRACE_GETREGSET, thread, NT_PRSTATUS, &result, sizeof result) ||
      static_cast<int64_t>(result) != -EINTR ||
      !transfer_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof number)) {
    return std::nullopt;
  }
  const std::optional<uint64_t> argument = proc::first_argument_of(thread);
  number = -1;
  transfer_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof number);
  return argument;
}

// Only the flags of its mapping tell, and they are slow to read.
bool has_shadow_stack(int thread, const proc::Fields& /*status*/) {
  constexpr uint64_t kGuardedControlStack = uint64_t{1} << 32;
  return (getauxval(AT_HWCAP) & kGuardedControlStack) != 0 &&
         read_whole_file(proc::path(thread, "smaps")).value_or("").find(" ss ") !=
             std::string::npos;
}

// A system call ends streaming mode, and callers of the C library leave the matrix ready to be
// saved.
bool may_use_matrix_unit(const Thread& stopped) {
  constexpr uint64_t kHasMatrixUnit = uint64_t{1} << 23;
  constexpr int kStreamingSet = 0x40b, kMatrixSet = 0x40c;
  if ((getauxval(AT_HWCAP2) & kHasMatrixUnit) == 0) return false;
  ScalableHeader streaming{}, matrix{};
  if (!transfer_set(PTRACE_GETREGSET, stopped.id, kStreamingSet, &streaming, sizeof streaming) ||
      !transfer_set(PTRACE_GETREGSET, stopped.id, kMatrixSet, &matrix, sizeof matrix)) {
    return !stopped.registers.is_in_system_call();
  }
  return (streaming.flags & 1) != 0 || matrix.bytes > sizeof matrix;
}

uint64_t perf_register_mask() {
  return (uint64_t{1} << (kPc + 1)) - 1;
}

Architecture::Numbers order_in_perf() {
  return kArchitecture.kernel_order.first(kPc + 1);
}

// Every debugger that biopsy supports here shows it.
void find_thread_pointer(Registers& /*registers*/, const Memory& /*memory*/, Address /*member*/) {}

std::string name_in_lldb(const std::string& name) {
  return name == "x29" ? "fp" : name == "x30" ? "lr" : name;
}

std::string vector_registers(const RegisterReader& read) {
  std::string bytes = vector_register_set() == NT_ARM_SVE ? bytes_of(ScalableHeader{}) : "";
  const auto append = [&](const std::string& name, size_t count) {
    std::string value = read(name);
    value.resize(count);
    bytes += value;
  };
  for (size_t i = 0; i < kVectors; ++i) append(fmt::format("v{}", i), kVectorBytes);
  append("fpsr", sizeof(uint32_t));
  append("fpcr", sizeof(uint32_t));
  return bytes;
}

int vector_register_set() {
  return (getauxval(AT_HWCAP) & HWCAP_SVE) != 0 ? NT_ARM_SVE : NT_PRFPREG;
}

std::string fit_vector_registers(std::string wanted, const std::string& example) {
  if (vector_register_set() != NT_ARM_SVE) {
    wanted.resize(kPlainBytes);
    return wanted;
  }
  ScalableHeader header = header_of(wanted);
  if (header.bytes == 0) {
    header = {sizeof header + kPlainBytes, 0, header_of(example).vector_bytes};
  }
  wanted.resize((header.bytes + kVectorBytes - 1) / kVectorBytes * kVectorBytes);
  return wanted.replace(0, sizeof header, bytes_of(header));
}

}  // namespace biopsy::machine
