// Registers as debuggers name them, and as ptrace takes them.

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "arch/x86_64/registers.h"
#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace biopsy::machine {
namespace {

using namespace x86_64;

// Offsets in the XSAVE area.
constexpr size_t kControlWord = 0, kMxcsr = 24, kMxcsrMask = 28, kXmm = 160, kSoftwareBytes = 464,
                 kComponentsInUse = 512, kHeaderEnd = 576;
enum Component { kX87, kSse, kYmmHigh, kOpmask = 5, kZmmHigh, kZmm16Up };

size_t offset_of(Component component) {
  unsigned offset = 0;
#if defined(__x86_64__)
  unsigned ignored = 0;
  __get_cpuid_count(0xd, component, &ignored, &offset, &ignored, &ignored);
#endif
  return component == kSse ? kXmm : offset;
}

}  // namespace

Registers read_registers(const SetTransfer& transfer, const Memory& /*code*/) {
  std::string bytes = Registers().for_kernel();
  transfer(NT_PRSTATUS, bytes.data(), bytes.size());
  return Registers::of_kernel(Processor::kX86_64, bytes);
}

void write_registers(const Registers& registers, const SetTransfer& transfer) {
  std::string bytes = registers.for_kernel();
  transfer(NT_PRSTATUS, bytes.data(), bytes.size());
}

bool has_shadow_stack(int /*thread*/, const proc::Fields& status) {
  return status.text("x86_Thread_features").find("shstk") != std::string_view::npos;
}

bool may_use_matrix_unit(const Thread& /*stopped*/) {
  return false;
}

// All but the flags and the segments.
uint64_t perf_register_mask() {
  return 0xff01ff;
}

Architecture::Numbers order_in_perf() {
  static constexpr uint8_t kOrder[] = {kRax, kRbx, kRcx, kRdx, kRsi, kRdi, kRbp, kRsp, kRip,
                                       kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
  return kOrder;
}

// The record starts with its own address, and has it again two words on.
void find_thread_pointer(Registers& registers, const Memory& memory, Address member) {
  constexpr uint64_t kLargestRecord = 2048;
  for (Address at = member; member && member - at < kLargestRecord; at = at - sizeof(Address)) {
    if (memory.try_read<Address>(at) == at && memory.try_read<Address>(at + 16) == at) {
      registers[kFsBase] = at.value();
      return;
    }
  }
}

std::string name_in_lldb(const std::string& name) {
  return name == "eflags" ? "rflags" : name;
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
