#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/registers.h"
#include "attach/procfs/proc.h"
#include "target/copy.h"
#include "target/injector.h"

// Everything that attaching needs to know about the processor: calling conventions, system calls
// and machine code. On a processor that has no folder here, x86-64's files are built and never run.
namespace biopsy::machine {

// Throws an Error on an architecture that has no implementation.
void require_supported();

// So many bytes below a live stack are left alone by our calls, for what a restarted system call
// needs.
constexpr size_t kNoteBytes = 64;
inline Address place_for_note(const Registers& registers) {
  return registers.start_of_live_stack() - kNoteBytes;
}

// `transfer` reads or writes one of ptrace's sets of registers.
using SetTransfer = std::function<void(int set, void* bytes, size_t count)>;
Registers read_registers(const SetTransfer& transfer, const Memory& code);
void write_registers(const Registers& registers, const SetTransfer& transfer);

bool has_shadow_stack(int thread, const proc::Fields& status);

// Whether it is amid code for arm64's SME, whose state an injected call would lose. Only its tracer
// can tell. For others, that is any thread outside a system call, on a processor that has SME.
bool may_use_matrix_unit(const Thread& stopped);

// What perf events are asked for, as sample_regs_user has it, and the register of each bit.
uint64_t perf_register_mask();
Architecture::Numbers order_in_perf();

// Enough to unwind from.
Registers registers_of_frame(uint64_t program_counter, uint64_t stack_pointer,
                             uint64_t frame_pointer);

// The places at which signals may have interrupted a thread, going by the words of its stack.
std::vector<Address> interrupted_places(std::span<const uint64_t> stack);

// Registers to set, and bytes to write at the stack pointer that they hold.
struct PreparedCall {
  Registers registers;
  std::string stack;
};

PreparedCall prepare_call(const Registers& interrupted, Address function,
                          const std::vector<uint64_t>& arguments, Address return_address);
void set_arguments(Registers& registers, Architecture::Numbers places,
                   std::span<const uint64_t> arguments);

// Makes a thread that is at a function's first instruction return from it.
void return_at_once(Registers& registers, const Memory& memory);

struct SystemCall {
  int64_t number = -1;
  std::array<uint64_t, 6> arguments{};
};

// The one that a stopped thread is entering, or was blocked in.
std::optional<SystemCall> system_call_of(const Registers& registers);
std::string_view system_call_instruction();
Address start_of_system_call(const Registers& just_after);
void prepare_system_call(Registers& registers, Address instruction, const SystemCall& call);
void repeat_system_call(Registers& entering);
void finish_system_call(Registers& entering, int64_t result);

// While a thread is stopped at a system call's entry or exit, arm64 shows another value in this
// register, and ignores a write to it.
std::optional<size_t> register_hidden_in_system_calls();

// Whether only the kernel knows how the thread's call goes on, and forgets that if it is made to
// run anything else: a sleep on arm64, which would then start afresh.
bool hides_restart(const Registers& stopped);

// Whether a call's result replaces its first argument; and if so, for the thread's tracer, that
// argument of the last system call that it made.
bool result_replaces_argument();
std::optional<uint64_t> last_first_argument(int thread);

// Has a call that failed with EINTR made again. On x86-64, not if a signal's handler runs first.
void restart_system_call(Registers& interrupted, const SystemCall& call);

// Whether these bytes, which follow a system call, show that its arguments are not used again.
constexpr size_t kBytesToJudge = 9;
bool drops_arguments(std::string_view code);

// The registers with which the kernel would resume a stopped thread: a system call that the stop
// cut short is set to start again. Some resume from a record in the kernel, which a copy lacks.
enum class ResumedIn { kSameThread, kCopy };
Registers as_resumed(Registers stopped, ResumedIn where);

// The code that makes a copy, callable as `long (int tracer)`; see stub.S.
std::string_view stub();

int64_t run_stub_here();

// A function in the stub: `long (long number, ...)`, with five arguments at most.
Address system_call_in_stub(Address stub);

// A call from which the thread finds its own way back: of `function`, through the stub, which saves
// every register; or, without one, of the stub itself.
PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               Address function, const std::vector<uint64_t>& arguments);

// The stub's result, once such a call has nothing left to do but restore registers.
std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub);

// Has a thread that is at that point unblock its signals once more.
void repeat_end_of_stub_call(Registers& after_system_call, Address stub);

// Whether a tracer that takes over there also has to put back the vector registers.
bool stub_call_loses_vectors();

// More code, by which a debugger starts such a call with a write to the program counter alone.
std::string_view entry();
size_t bytes_after_entry();

// The ids are those of the target's own namespace. If the thread blocks it, SIGSTOP is sent.
struct SignalToSelf {
  int process;
  int thread;
  int signal;
};

struct EntryCall {
  Address start;      // for the program counter
  Address end;        // where the signal stops the thread; left alone, it then finds its way back
  std::string armed;  // to be written at `place`
  std::string idle;   // the same, with which a thread at `start` only finds its way back
};
EntryCall prepare_entry_call(const Registers& interrupted, Address place, Address stub,
                             Address function, const std::vector<uint64_t>& arguments,
                             const SignalToSelf& when_done);
int64_t result_of_entry_call(const Registers& at_end);

// See start_barrier.S. `entry_slot` is where the auxiliary vector holds the entry point.
std::string barrier_code(Address entry, Address entry_slot);

uint32_t audit_architecture();

std::string code_of(const Injector::Routine& routine);
std::string code_to_jump(Address destination);
std::string code_to_call(Address function, const std::vector<Operand>& arguments);

// After SIGILL: lets a thread run code that lacks the landing pad which its last branch called for.
// False if it called for none.
bool waive_landing_pad(Registers& registers);

std::string_view breakpoint();
Address breakpoint_before(const Registers& trapped);
void set_program_counter(Registers& registers, Address address);

// For debuggers, which know registers by name. `read` gives a register's bytes, or none.
using RegisterReader = std::function<std::string(const std::string& name)>;
Registers general_registers(const RegisterReader& read, int64_t system_call, const Memory& code);
std::string vector_registers(const RegisterReader& read);

// LLDB 16 does not show the thread pointer. Sets it from the address of a member of the C library's
// record of the thread, if that leads to it.
void find_thread_pointer(Registers& registers, const Memory& memory, Address member);

std::string name_in_lldb(const std::string& name);
bool is_program_counter(std::string_view name);

// The registers that a program computes with, by name; the program counter comes last.
std::vector<std::pair<std::string, uint64_t>> named_values(const Registers& registers);

// Those of `wanted` that differ, in the same order.
std::vector<std::pair<std::string, uint64_t>> changed_values(const Registers& present,
                                                             const Registers& wanted);

// The ptrace register set that holds the vector registers, and a size that any processor's fits.
int vector_register_set();
constexpr size_t kMostVectorBytes = 16384;

// `wanted`, from vector_registers() or the kernel, in the exact form that the kernel accepts, of
// which `example` is one.
std::string fit_vector_registers(std::string wanted, const std::string& example);

}  // namespace biopsy::machine
