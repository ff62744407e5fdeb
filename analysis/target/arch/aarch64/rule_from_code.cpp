#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "target/arch/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::aarch64 {
namespace {

constexpr uint32_t kNameSignalReturn = 0xd2801168;  // mov x8, 139

Rule rule_of_signal_frame() {
  Rule rule{Rule::Kind::kSimple, true};
  for (size_t number = 0; number <= kPc; ++number) {
    rule.registers[number] = {kSp, offsetof(SignalContext, registers) + 8 * number, true};
  }
  return rule;
}

// Up to its jump, a stub only sets x16 and x17.
bool is_in_library_stub(std::string_view ahead) {
  for (size_t at = 0; at < ahead.size(); at += kInstructionBytes) {
    const Instruction next = Instruction::at(ahead, at);
    if (next.word == kLeaveStub) return true;
    const bool sets = next.address_made(0) || next.constant_added() || next.plain_access();
    if (next.word != kLandingPad && !(sets && (next.target() & ~1) == kScratch)) break;
  }
  return false;
}

}  // namespace

Rule rule_without_table(const Memory& code, Address instruction, bool after_call) {
  const Address next = instruction + (after_call ? 1 : 0);
  const CopiedMemory ahead(code, next, 5 * kInstructionBytes);
  for (const Address start : {next, next - kInstructionBytes}) {
    if (code.try_read<std::array<uint32_t, 2>>(start) == std::array{kNameSignalReturn, kSystemCall})
      return rule_of_signal_frame();
  }
  return !after_call && is_in_library_stub(ahead.bytes()) ? rule_at_entry(kArchitecture) : Rule();
}

}  // namespace biopsy::aarch64
