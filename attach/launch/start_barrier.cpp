#include "attach/launch/start_barrier.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "attach/guardian/ptrace/tracee.h"

namespace biopsy {
namespace {

using guardian::Tracee;

// A new stack holds argc, the arguments, a null, the environment, a null, then the vector.
Address find_entry_slot(const Memory& memory, Address stack) {
  constexpr uint64_t kWord = sizeof(uint64_t);
  Address at = stack + (memory.read<uint64_t>(stack) + 2) * kWord;
  while (memory.read<uint64_t>(at) != 0) at = at + kWord;
  for (at = at + kWord; memory.read<uint64_t>(at) != AT_ENTRY;) at = at + sizeof(Elf64_auxv_t);
  return at + kWord;
}

void run_to_system_call_stop(const Tracee& tracee) {
  for (int status = 0; WSTOPSIG(status) != (SIGTRAP | 0x80);) {
    tracee.resume(Tracee::Until::kSystemCall);
    while (waitpid(tracee.id(), &status, 0) < 0 && errno == EINTR) {
    }
    if (!WIFSTOPPED(status)) throw guardian::TraceeGone();
  }
}

Address map_page_for_code(const Tracee& tracee, Registers registers) {
  const Address here = registers.program_counter();
  const std::string original = tracee.read_bytes(here, machine::system_call_instruction().size());
  tracee.write(here, machine::system_call_instruction());
  machine::prepare_system_call(
      registers, here,
      {SYS_mmap, {0, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}}});
  tracee.set_registers(registers);
  run_to_system_call_stop(tracee);  // its entry
  run_to_system_call_stop(tracee);
  tracee.write(here, original);
  const auto result = static_cast<int64_t>(tracee.registers().result());
  if (result < 0) {
    throw Error("the program cannot map a page: " + describe_errno(static_cast<int>(-result)) + ".",
                "Start it yourself, and name it with -p PID.");
  }
  return Address(result);
}

}  // namespace

// The loader is told that the barrier is the entry point, so no breakpoint is needed, and none of
// the program's code is changed. Should we die before we are done, the program never starts.
StartBarrier install_barrier(int pid) {
  const Tracee tracee(pid);
  ptrace(PTRACE_SETOPTIONS, pid, nullptr, long{PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL});
  Registers registers = tracee.registers();
  const Address slot = find_entry_slot(tracee, registers.stack_pointer());
  const auto entry = tracee.read<Address>(slot);
  const StartBarrier barrier{map_page_for_code(tracee, registers),
                             machine::barrier_code(entry, slot)};
  tracee.write(barrier.address, barrier.code);
  tracee.write(slot, bytes_of(barrier.address));
  const bool has_no_loader = registers.program_counter() == entry;
  if (has_no_loader) machine::set_program_counter(registers, barrier.address);
  tracee.set_registers(registers);
  tracee.set_signal_mask(0);
  tracee.detach();
  return barrier;
}

}  // namespace biopsy
