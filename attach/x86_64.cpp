#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/audit.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "attach/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

extern "C" const char biopsy_stub_start[], biopsy_stub_call[], biopsy_stub_resume[],
    biopsy_stub_resumed[], biopsy_stub_system_call[], biopsy_stub_end[];

namespace biopsy::machine {
namespace {

constexpr uint64_t kNoSystemCall = ~uint64_t{0};
constexpr uint64_t kRedZone = 128;
constexpr uint64_t kReaperFlags = 0x850f00;
constexpr uint64_t kSystemCallBytes = 2;
constexpr uint64_t kDirectionAndTrapFlags = 0x500;

using Field = uint64_t Registers::*;
constexpr Field kCallArguments[] = {&Registers::rdi, &Registers::rsi, &Registers::rdx,
                                    &Registers::rcx, &Registers::r8,  &Registers::r9};
constexpr Field kSystemCallArguments[] = {&Registers::rdi, &Registers::rsi, &Registers::rdx,
                                          &Registers::r10, &Registers::r8,  &Registers::r9};

// In the order of Registers.
constexpr const char* kRegisterNames[] = {"r15",    "r14", "r13", "r12",      "rbp",    "rbx",
                                          "r11",    "r10", "r9",  "r8",       "rax",    "rcx",
                                          "rdx",    "rsi", "rdi", "orig_rax", "rip",    "cs",
                                          "eflags", "rsp", "ss",  "fs_base",  "gs_base"};
using RegisterWords = std::array<uint64_t, sizeof(Registers) / sizeof(uint64_t)>;

// Offsets in the XSAVE area.
constexpr size_t kControlWord = 0, kMxcsr = 24, kMxcsrMask = 28, kXmm = 160, kSoftwareBytes = 464,
                 kComponentsInUse = 512, kHeaderEnd = 576;
enum Component { kX87, kSse, kYmmHigh, kOpmask = 5, kZmmHigh, kZmm16Up };

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

uint64_t word_of(const std::string& bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), std::min(bytes.size(), sizeof word));
  return word;
}

std::string load_r11(Address address) {
  return "\x49\xbb" + bytes_of(address);
}

// By way of the stack, so that no argument is overwritten before it has been read.
std::string load_arguments(const std::vector<Operand>& arguments) {
  constexpr const char* kPush[] = {"\x57", "\x56", "\x52", "\x51", "\x41\x50", "\x41\x51"};
  constexpr const char* kPop[] = {"\x5f", "\x5e", "\x5a", "\x59", "\x41\x58", "\x41\x59"};
  std::string code;
  for (const Operand& argument : arguments) {
    if (argument.kind == Operand::Kind::kCallers) {
      code += kPush[argument.value];
    } else {  // mov rax, value or [value]; push rax
      const bool is_constant = argument.kind == Operand::Kind::kConstant;
      code += (is_constant ? "\x48\xb8" : "\x48\xa1") + bytes_of(argument.value) + "\x50";
    }
  }
  for (size_t i = arguments.size(); i-- > 0;) code += kPop[i];
  return code;
}

size_t offset_of(Component component) {
  unsigned offset = 0;
#if defined(__x86_64__)
  unsigned ignored = 0;
  __get_cpuid_count(0xd, component, &ignored, &offset, &ignored, &ignored);
#endif
  return component == kSse ? kXmm : offset;
}

}  // namespace

void require_supported() {
#if !defined(__x86_64__)
  throw Error("attaching to a process is supported only on x86-64.",
              "Write a dump from inside the process; biopsy reads files on any machine.");
#endif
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
  if (static_cast<int64_t>(registers.orig_rax) < 0) return std::nullopt;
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

std::string_view stub() {
  return {biopsy_stub_start, static_cast<size_t>(biopsy_stub_end - biopsy_stub_start)};
}

int64_t run_stub_here() {
  return reinterpret_cast<int64_t (*)(int)>(reinterpret_cast<uintptr_t>(biopsy_stub_start))(0);
}

Address system_call_in_stub(Address stub) {
  return stub + (biopsy_stub_system_call - biopsy_stub_start);
}

PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               Address function, const std::vector<uint64_t>& arguments) {
  struct ResumeFrame {
    uint64_t signal_mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, eflags, rip;
  };
  const Registers r = as_resumed(interrupted, ResumedIn::kSameThread);
  const ResumeFrame frame{signal_mask, r.rax, r.rcx, r.rdx, r.rsi,    r.rdi,
                          r.r8,        r.r9,  r.r10, r.r11, r.eflags, r.rip};
  PreparedCall call =
      prepare_call(r, function ? stub + (biopsy_stub_call - biopsy_stub_start) : stub, arguments,
                   stub + (biopsy_stub_resume - biopsy_stub_start));
  call.registers.rax = function.value();
  call.stack += bytes_of(frame);
  call.registers.rsp = r.rsp - kRedZone - call.stack.size();
  return call;
}

std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub) {
  const Address resumed = stub + (biopsy_stub_resumed - biopsy_stub_start);
  const bool entering = static_cast<int64_t>(after_system_call.rax) == -ENOSYS;
  if (after_system_call.program_counter() != resumed || entering) return std::nullopt;
  return after_system_call.r8;
}

// The numbers and flags are those of x86_64_stub.S.
std::vector<NeededCall> system_calls_of_copy() {
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"clone", {56, {CLONE_UNTRACED}}},
          {"clone", {56, {kReaperFlags}}},
          {"wait4", {61, {1, 0, __WALL}}},
          {"exit", {60}},
          {"exit_group", {231}},
          {"getpid", {39}, true},
          {"nanosleep", {35, {1}}},
          {"close_range", {436, {0, ~0U}}, true},
          {"setsid", {112}, true},
          {"prctl", {157, {PR_SET_PTRACER}}, true},
          {"prctl", {157, {PR_SET_NAME, 1}}, true}};
}

std::vector<NeededCall> system_calls_in_place() {
  constexpr uint64_t kThreadFlags = 0x3d0f00;  // pthread_create's
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"rt_sigaction", {13, {SIGTERM, 0, 1, 8}}},
          {"mmap", {9, {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {293, {1}}},
          {"openat", {257, {static_cast<uint32_t>(AT_FDCWD), 1, O_CLOEXEC}}},
          {"clone", {56, {kThreadFlags, 1}}, true},
          {"clone3", {435, {1, 88}}, true}};
}

// Those of agent/plant.cpp, then those of the agent. As they stand, none has any effect.
std::vector<NeededCall> system_calls_of_hooks() {
  constexpr uint64_t kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_EXEC, kPrivate, ~0U}}},
          {"mmap", {9, {1, 0, PROT_READ | PROT_WRITE, kPrivate | MAP_FIXED, ~0U}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED}}},
          {"mmap", {9, {1, 0, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED}}},
          {"madvise", {28, {1, 0, MADV_WIPEONFORK}}},
          {"memfd_create", {319, {1, MFD_CLOEXEC | MFD_ALLOW_SEALING}}},
          {"close", {3, {INT32_MAX}}},
          {"clock_gettime", {228, {CLOCK_MONOTONIC, 1}}, true},
          {"nanosleep", {35, {1}}, true},
          {"process_vm_readv", {310, {1, 1, 1, 1, 1}}, true}};
}

std::vector<NeededCall> system_calls_of_pipe() {
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {293, {1, O_NONBLOCK | O_CLOEXEC}}},
          {"munmap", {11, {1}}},
          {"close", {3, {INT32_MAX}}}};
}

uint32_t audit_architecture() {
  return AUDIT_ARCH_X86_64;
}

std::string code_to_jump(Address destination) {
  return load_r11(destination) + "\x41\xff\xe3";  // jmp r11
}

std::string code_to_call(Address function, const std::vector<Operand>& arguments) {
  return load_arguments(arguments) + code_to_jump(function);
}

std::string code_of(const Injector::Routine& routine) {
  using namespace std::string_literals;
  std::string code;
  if (routine.once) {  // lock bts dword [r11], 0; jnc +1; ret
    code += load_r11(routine.once) + "\xf0\x41\x0f\xba\x2b\x00\x73\x01\xc3"s;
  }
  code += "\x53";  // push rbx, which aligns the stack
  for (const Injector::Routine::Step& step : routine.steps) {
    code += load_arguments(step.arguments);
    if (step.function.value == 0) {
      code += "\x48\x89\xf8";  // mov rax, rdi
    } else {
      const bool is_indirect = step.function.kind == Operand::Kind::kWordAt;
      code += load_r11(Address(step.function.value));
      code += "\x31\xc0";  // xor eax, eax, for a variadic function
      code += is_indirect ? "\x41\xff\x13" : "\x41\xff\xd3";  // call [r11] or r11
    }
    if (step.result) code += "\x48\xa3" + bytes_of(step.result);  // mov [result], rax
  }
  return code + "\x5b\xc3";  // pop rbx; ret
}

Address breakpoint_before(const Registers& trapped) {
  return trapped.program_counter() - 1;
}

void set_program_counter(Registers& registers, Address address) {
  registers.rip = address.value();
}

Registers general_registers(const RegisterReader& read, int64_t system_call) {
  RegisterWords words{};
  for (size_t i = 0; i < std::size(kRegisterNames); ++i) {
    const std::string name = kRegisterNames[i];
    if (name == "orig_rax") continue;
    std::string bytes = read(name);
    if (bytes.empty() && name == "eflags") bytes = read("rflags");
    if (bytes.empty()) throw Error("the debugger does not show the register " + name + ".");
    words[i] = word_of(bytes);
  }
  auto registers = std::bit_cast<Registers>(words);
  registers.orig_rax = system_call;
  return registers;
}

std::vector<std::pair<std::string, uint64_t>> named_values(const Registers& registers) {
  const auto words = std::bit_cast<RegisterWords>(registers);
  std::vector<std::pair<std::string, uint64_t>> values;
  for (size_t i = 0; i < offsetof(Registers, orig_rax) / sizeof(uint64_t); ++i) {
    values.emplace_back(kRegisterNames[i], words[i]);
  }
  values.insert(values.end(),
                {{"eflags", registers.eflags}, {"rsp", registers.rsp}, {"rip", registers.rip}});
  return values;
}

// The x87 stack is left empty: only the copy runs on these, and only up to a safe point.
std::string vector_registers(const RegisterReader& read) {
  std::string area(kMostVectorBytes, '\0');
  uint64_t in_use = 1 << kX87;
  const auto store = [&](Component component, size_t index, const std::string& bytes, size_t from,
                         size_t count) {
    if (bytes.size() < from + count) return;
    area.replace(offset_of(component) + index * count, count, bytes, from, count);
    in_use |= 1U << component;
  };
  const char width = !read("zmm0").empty() ? 'z' : !read("ymm0").empty() ? 'y' : 'x';
  for (size_t i = 0; i < 16; ++i) {
    const std::string bytes = read(fmt::format("{}mm{}", width, i));
    store(kSse, i, bytes, 0, 16);
    store(kYmmHigh, i, bytes, 16, 16);
    store(kZmmHigh, i, bytes, 32, 32);
    if (width == 'z') store(kZmm16Up, i, read(fmt::format("zmm{}", 16 + i)), 0, 64);
    if (width == 'z' && i < 8) store(kOpmask, i, read(fmt::format("k{}", i)), 0, 8);
  }
  area.replace(kControlWord, 2, bytes_of(uint16_t{0x37f}));
  area.replace(kMxcsr, 4, bytes_of(static_cast<uint32_t>(word_of(read("mxcsr")))));
  return area.replace(kComponentsInUse, sizeof in_use, bytes_of(in_use));
}

int vector_register_set() {
  return NT_X86_XSTATE;
}

std::string fit_vector_registers(std::string wanted, const std::string& example) {
  wanted.resize(std::max(example.size(), kHeaderEnd));
  wanted.replace(kMxcsrMask, 4, example, kMxcsrMask, 4);
  return wanted.replace(kSoftwareBytes, 48, example, kSoftwareBytes, 48);
}

}  // namespace biopsy::machine
