#include "crystal/arch/aarch64/addresses.h"

#include <algorithm>
#include <array>

#include "crystal/arch/machine.h"

namespace biopsy::crystal::aarch64 {
namespace {

using biopsy::aarch64::Instruction;
using biopsy::aarch64::kInstructionBytes;

constexpr uint8_t kZeroRegister = 31;

std::vector<size_t> find_loads(std::string_view code, uint64_t start,
                               std::span<const uint64_t> addresses) {
  std::vector<size_t> loads;
  for_each_address(code, start, [&](size_t at, Instruction instruction, uint64_t address) {
    if (!instruction.plain_access() && std::ranges::count(addresses, address) > 0)
      loads.push_back(at);
  });
  return loads;
}

bool treats_as_sections(std::string_view code, Address start, Address word) {
  bool clears = false;
  uint64_t tested = 0;
  for_each_address(code, start.value(), [&](size_t at, Instruction instruction, uint64_t address) {
    const auto access = address == word.value() ? instruction.plain_access() : std::nullopt;
    if (!access) return;
    clears =
        clears || (!access->loads && access->bytes == 4 && instruction.target() == kZeroRegister);
    const Instruction next = Instruction::at(code, at + kInstructionBytes);
    if (access->loads && next.is_branch_on_bit() && next.target() == instruction.target()) {
      tested |= uint64_t{1} << next.bits(19, 5);
    }
  });
  return clears && tested == 3;
}

}  // namespace

void for_each_address(std::string_view code, uint64_t start,
                      const std::function<void(size_t, Instruction, uint64_t)>& visit) {
  std::array<uint64_t, 32> made{};
  for (size_t at = 0; at < code.size(); at += kInstructionBytes) {
    const Instruction next = Instruction::at(code, at);
    const uint64_t base = next.base() == kZeroRegister ? 0 : made[next.base()];
    if (const auto address = next.address_made(start + at)) {
      made[next.target()] = *address;
      if (!next.is_wide()) visit(at, next, *address);
    } else if (const auto added = next.constant_added()) {
      made[next.target()] = base == 0 ? 0 : base + *added;
      if (base != 0) visit(at, next, base + *added);
    } else if (const auto access = next.plain_access()) {
      if (base != 0) visit(at, next, base + access->offset);
      if (access->loads) made[next.target()] = 0;
    } else if (next.is(0x0e000000, 0x0a000000) || next.is(0x1c000000, 0x10000000)) {
      made[next.target()] = 0;  // any other computation
    }
  }
}

const Machine kMachine{parked_top, running_top, find_loads, treats_as_sections};

}  // namespace biopsy::crystal::aarch64
