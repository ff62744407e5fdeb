// Registers as debuggers name them, and as ptrace takes them.

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace biopsy::machine {
namespace {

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

Registers general_registers(const RegisterReader& read, int64_t system_call) {
  RegisterWords words{};
  for (size_t i = 0; i < std::size(kRegisterNames); ++i) {
    const std::string name = kRegisterNames[i];
    if (name == "orig_rax") continue;
    std::string bytes = read(name);
    if (bytes.empty() && name == "eflags") bytes = read("rflags");
    if (bytes.empty() && name.ends_with("_base")) continue;
    if (bytes.empty()) throw Error("the debugger does not show the register " + name + ".");
    words[i] = word_of(bytes);
  }
  auto registers = std::bit_cast<Registers>(words);
  registers.orig_rax = system_call;
  return registers;
}

// The record starts with its own address, and has it again two words on.
void find_thread_pointer(Registers& registers, const Memory& memory, Address member) {
  constexpr uint64_t kLargestRecord = 2048;
  for (Address at = member; member && member - at < kLargestRecord; at = at - sizeof(Address)) {
    if (memory.try_read<Address>(at) == at && memory.try_read<Address>(at + 16) == at) {
      registers.fs_base = at.value();
      return;
    }
  }
}

std::string name_in_lldb(const std::string& name) {
  return name == "eflags" ? "rflags" : name;
}

bool is_program_counter(std::string_view name) {
  return name == "rip";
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

std::vector<std::pair<std::string, uint64_t>> changed_values(const Registers& present,
                                                             const Registers& wanted) {
  const auto old = named_values(present);
  auto values = named_values(wanted);
  std::erase_if(values, [&](const auto& each) { return std::ranges::count(old, each) > 0; });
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
