#include <elf.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "attach/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

extern "C" const char biopsy_stub_start[], biopsy_stub_resume[], biopsy_stub_resumed[],
    biopsy_stub_end[];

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

PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               int tracer) {
  struct ResumeFrame {
    uint64_t signal_mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, eflags, rip;
  };
  const Registers r = as_resumed(interrupted, ResumedIn::kSameThread);
  const ResumeFrame frame{signal_mask, r.rax, r.rcx, r.rdx, r.rsi,    r.rdi,
                          r.r8,        r.r9,  r.r10, r.r11, r.eflags, r.rip};
  PreparedCall call = prepare_call(r, stub, {static_cast<uint64_t>(tracer)},
                                   stub + (biopsy_stub_resume - biopsy_stub_start));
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

std::string code_to_jump(Address destination) {
  return "\x49\xbb" + bytes_of(destination) + "\x41\xff\xe3";  // mov r11, …; jmp r11
}

std::string code_to_call(Address function, const std::vector<BoundArgument>& arguments) {
  constexpr const char* kPush[] = {"\x57", "\x56", "\x52", "\x51", "\x41\x50", "\x41\x51"};
  constexpr const char* kPop[] = {"\x5f", "\x5e", "\x5a", "\x59", "\x41\x58", "\x41\x59"};
  std::string code;
  for (const BoundArgument& argument : arguments) {
    code += argument.is_callers ? kPush[argument.value]
                                : "\x48\xb8" + bytes_of(argument.value) + "\x50";  // via rax
  }
  for (size_t i = arguments.size(); i-- > 0;) code += kPop[i];
  return code + code_to_jump(function);
}

Address breakpoint_before(const Registers& trapped) {
  return trapped.program_counter() - 1;
}

void set_program_counter(Registers& registers, Address address) {
  registers.rip = address.value();
}

Registers general_registers(const RegisterReader& read, int64_t system_call) {
  constexpr const char* kNames[] = {"r15",    "r14", "r13", "r12",      "rbp",    "rbx",
                                    "r11",    "r10", "r9",  "r8",       "rax",    "rcx",
                                    "rdx",    "rsi", "rdi", "orig_rax", "rip",    "cs",
                                    "eflags", "rsp", "ss",  "fs_base",  "gs_base"};
  std::array<uint64_t, sizeof(Registers) / sizeof(uint64_t)> words{};
  for (size_t i = 0; i < std::size(kNames); ++i) {
    const std::string name = kNames[i];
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
