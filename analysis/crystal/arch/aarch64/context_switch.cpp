#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "crystal/arch/machine.h"

namespace biopsy::crystal::aarch64 {
namespace {

using namespace biopsy::aarch64;

struct SavedContext {
  uint64_t vectors[8];
  uint64_t from_x30_down[kLr - kX19 + 1];
  uint64_t arguments[2];
};

// Fiber.swapcontext is found by these, since a stripped program has no name for it.
constexpr uint32_t kPush = 0x6db53bef;          // stp d15, d14, [sp, -176]!
constexpr uint32_t kChangeStacks = 0x9100027f;  // mov sp, x19
constexpr uint32_t kPop = 0x6ccb3bef;           // ldp d15, d14, [sp], 176
constexpr uint32_t kLeave = 0xd61f0200;         // br x16
constexpr size_t kLongestSwitch = 40 * kInstructionBytes;

}  // namespace

std::optional<StackTop> parked_top(const Memory& stack, Address stack_top) {
  const auto saved = stack.try_read<SavedContext>(stack_top);
  if (!saved) return std::nullopt;
  StackTop top{{Processor::kAarch64}, true};
  for (size_t number = kX19; number <= kLr; ++number) {
    top.registers[number] = saved->from_x30_down[kLr - number];
  }
  top.registers[kPc] = top.registers[kLr];
  top.registers[kSp] = stack_top.value() + sizeof *saved;
  return top;
}

ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers) {
  const CopiedMemory around(code, registers.program_counter() - kLongestSwitch, 2 * kLongestSwitch);
  const auto word_at = [&](size_t at) { return Instruction::at(around.bytes(), at).word; };
  const auto find = [&](uint32_t word, size_t at) {
    while (at < 2 * kLongestSwitch && word_at(at) != word) at += kInstructionBytes;
    return at;
  };
  const size_t here = kLongestSwitch;
  const size_t push = find(kPush, 0);
  const size_t change = find(kChangeStacks, push);
  const size_t pop = find(kPop, change);
  const size_t leave = find(kLeave, pop);
  if (word_at(leave) != kLeave || here < push || here > leave) return {StackTop{registers}};
  if (here > change && here <= pop) return {parked_top(stack, registers.stack_pointer())};

  StackTop caller{registers, true};
  caller.registers[kPc] = registers[here == leave ? kScratch : kLr];
  if (here > pop) return {caller};
  if (here > push) caller.registers[kSp] += sizeof(SavedContext);
  return {caller, Address(registers[kX1])};
}

}  // namespace biopsy::crystal::aarch64
