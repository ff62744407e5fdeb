#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/registers.h"
#include "target/copy.h"
#include "target/injector.h"

// Everything that attaching needs to know about the processor: calling conventions, system calls
// and machine code. The files in x86_64/machine/ are built everywhere, and run only on x86-64.
namespace biopsy::machine {

// Throws an Error on an architecture that has no implementation.
void require_supported();

// The lowest address at which a thread may keep something of its own.
Address start_of_live_stack(const Registers& registers);

// So many bytes below that are left alone by our calls, for what a restarted system call needs.
constexpr size_t kNoteBytes = 64;
inline Address place_for_note(const Registers& registers) {
  return start_of_live_stack(registers) - kNoteBytes;
}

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
uint64_t return_value(const Registers& registers);

// Makes a thread that is at a function's first instruction return from it.
void return_at_once(Registers& registers, const Memory& memory);

struct SystemCall {
  int64_t number = -1;
  std::array<uint64_t, 6> arguments{};
};

// The one that a stopped thread is entering, or was blocked in.
std::optional<SystemCall> system_call_of(const Registers& registers);
Address start_of_system_call(const Registers& just_after);
void prepare_system_call(Registers& registers, Address instruction, const SystemCall& call);
void replace_system_call(Registers& entering, int64_t number);
void repeat_system_call(Registers& entering);
void finish_system_call(Registers& entering, int64_t result);

// Has the kernel make a call that failed with EINTR again, unless a signal's handler runs first.
void restart_system_call(Registers& interrupted, const SystemCall& call);

// Whether these bytes, which follow a system call, show that its arguments are not used again.
constexpr size_t kBytesToJudge = 9;
bool drops_arguments(std::string_view code);

// The registers with which the kernel would resume a stopped thread: a system call that the stop
// cut short is set to start again. Some resume from a record in the kernel, which a copy lacks.
enum class ResumedIn { kSameThread, kCopy };
Registers as_resumed(Registers stopped, ResumedIn where);

// The code that makes a copy, callable as `long (int tracer)`; see x86_64/machine/stub.S.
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

// What a seccomp filter has to let through, or at least survive.
struct NeededCall {
  std::string_view name;
  SystemCall call;
  bool may_fail = false;
};
std::vector<NeededCall> system_calls_of_copy();
std::vector<NeededCall> system_calls_in_place();
std::vector<NeededCall> system_calls_of_hooks();
std::vector<NeededCall> system_calls_of_pipe();
std::vector<NeededCall> system_calls_of_reaping();
NeededCall system_call_of_entry();
uint32_t audit_architecture();

std::string code_of(const Injector::Routine& routine);
std::string code_to_jump(Address destination);
std::string code_to_call(Address function, const std::vector<Operand>& arguments);
constexpr std::string_view kBreakpoint = "\xcc";
Address breakpoint_before(const Registers& trapped);
void set_program_counter(Registers& registers, Address address);

// For debuggers, which know registers by name. `read` gives a register's bytes, or none.
using RegisterReader = std::function<std::string(const std::string& name)>;
Registers general_registers(const RegisterReader& read, int64_t system_call);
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
