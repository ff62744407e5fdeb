#include <algorithm>

#include "arch/x86_64/registers.h"
#include "crystal/arch/machine.h"

namespace biopsy::crystal::x86_64 {
namespace {

using namespace biopsy::x86_64;

constexpr std::array kSaved{kR15, kR14, kR13, kR12, kRbp, kRbx, kRdi, kRip};

// Fiber.swapcontext is these pushes, a few moves that end by changing stacks, and these pops. It is
// found by its bytes, since a stripped program has no name for it.
constexpr std::string_view kPushes = "\x57\x53\x55\x41\x54\x41\x55\x41\x56\x41\x57";
constexpr std::string_view kPops = "\x41\x5f\x41\x5e\x41\x5d\x41\x5c\x5d\x5b\x5f\xc3";
constexpr size_t kLongestSwitch = 64;

// The bytes of stack that some pushes or pops move. 0x41 is a prefix.
uint64_t bytes_moved(std::string_view code) {
  return sizeof(uint64_t) * (code.size() - std::count(code.begin(), code.end(), '\x41'));
}

}  // namespace

std::optional<StackTop> parked_top(const Memory& stack, Address stack_top) {
  const auto saved = stack.try_read<std::array<uint64_t, kSaved.size()>>(stack_top);
  if (!saved) return std::nullopt;
  StackTop top{{Processor::kX86_64}, true};
  for (size_t index = 0; index < kSaved.size(); ++index)
    top.registers[kSaved[index]] = (*saved)[index];
  top.registers[kRsp] = stack_top.value() + sizeof *saved;
  return top;
}

ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers) {
  const CopiedMemory around(code, registers.program_counter() - kLongestSwitch, 2 * kLongestSwitch);
  const std::string_view bytes = around.bytes();
  const size_t here = kLongestSwitch;
  const size_t pushes = bytes.rfind(kPushes, here);
  const size_t pops = bytes.find(kPops, pushes);
  if (pops == bytes.npos || here >= pops + kPops.size()) return {StackTop{registers}};

  const Address stack_pointer = registers.stack_pointer();
  if (here >= pops) {
    return {parked_top(stack, stack_pointer - bytes_moved(bytes.substr(pops, here - pops)))};
  }
  // No register has changed yet but the stack pointer.
  const Address slot = stack_pointer + bytes_moved(kPushes.substr(0, here - pushes));
  const auto return_address = stack.try_read<uint64_t>(slot);
  if (!return_address) return {};
  StackTop caller{registers, true};
  caller.registers[kRip] = *return_address;
  caller.registers[kRsp] = slot.value() + sizeof(uint64_t);
  return {caller, Address(registers[kRsi])};
}

}  // namespace biopsy::crystal::x86_64
