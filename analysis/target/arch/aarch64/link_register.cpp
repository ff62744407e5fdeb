#include <algorithm>

#include "arch/aarch64/instruction.h"
#include "target/arch/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::aarch64 {
namespace {

constexpr uint64_t kLongestCaller = 16384;

Address called_at(std::string_view code, size_t offset, Address start) {
  const Instruction call = Instruction::at(code, offset);
  return Address(call.is_call() ? *call.destination(start.value() + offset) : 0);
}

// A stub that leads into a library loads its destination from a table.
Address past_stub(const Memory& code, Address start) {
  if (code.try_read<uint32_t>(start) == kLandingPad &&
      code.try_read<uint32_t>(start + 16) == kLeaveStub)
    start = start + kInstructionBytes;
  const CopiedMemory stub(code, start, 4 * kInstructionBytes);
  const auto page = Instruction::at(stub.bytes(), 0).address_made(start.value());
  const auto load = Instruction::at(stub.bytes(), kInstructionBytes).plain_access();
  if (!page || !load || Instruction::at(stub.bytes(), 12).word != kLeaveStub) return start;
  return Address(code.try_read<uint64_t>(Address(*page + load->offset)).value_or(0));
}

}  // namespace

Address find_call_between(const Memory& code, const Module& module, Address outer_return,
                          Address instruction) try {
  const Address site = outer_return - kInstructionBytes;
  const Address caller =
      past_stub(code, called_at(CopiedMemory(code, site, kInstructionBytes).bytes(), 0, site));
  const std::vector<Address> starts = module.function_starts();
  const auto after_caller = std::ranges::upper_bound(starts, caller);
  const auto after_callee = std::ranges::upper_bound(starts, instruction);
  if (after_caller == starts.begin() || after_caller == starts.end() ||
      after_callee == starts.begin()) {
    return {};
  }
  const CopiedMemory body(code, caller, std::min(*after_caller - caller, kLongestCaller));
  for (size_t at = 0; at < body.bytes().size(); at += kInstructionBytes) {
    if (called_at(body.bytes(), at, caller) == after_callee[-1]) {
      return caller + at + kInstructionBytes;
    }
  }
  return {};
} catch (const UnreadableMemory&) {
  return {};
}

}  // namespace biopsy::aarch64
