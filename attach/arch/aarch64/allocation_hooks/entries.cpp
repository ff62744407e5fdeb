// The start of a function that gets a hook. One instruction is replaced, and never a landing pad.

#include <set>

#include "attach/arch/aarch64/assembler.h"
#include "attach/arch/hooks.h"

namespace biopsy::agent {
namespace {

using namespace aarch64;

// Several times the longest allocator. A jump to anywhere else leaves the function.
constexpr size_t kMostBytes = 4096;

Instruction first_of(const Memory& memory, Address entry) {
  return {memory.read<uint32_t>(entry)};
}

// bti, or a signing of the return address with either key.
bool is_landing_pad(Instruction first) {
  return first.is(0xffffff3f, 0xd503241f) || first.is(0xffffffbf, kSignReturn);
}

}  // namespace

std::string far_jump(Address destination) {
  std::string code;
  Assembler(code).jump_far(destination);
  return code;
}

std::optional<std::string> near_jump(Address from, Address to) {
  if (std::min(to - from, from - to) > reach_of_near_jump()) return std::nullopt;
  std::string code;
  Assembler(code).jump(to - from);
  return code;
}

uint64_t reach_of_near_jump() {
  return (128 << 20) - kInstructionBytes;
}

Change change_of_entry(const Memory& memory, Address entry) {
  const Address place = entry + (is_landing_pad(first_of(memory, entry)) ? kInstructionBytes : 0);
  const Instruction found = first_of(memory, place);
  const auto to = found.is_jump() ? found.destination(place.value()) : std::nullopt;
  const auto replaced = to ? replaced_by_hook_at(memory, Address(*to)) : std::nullopt;
  const std::string bytes = bytes_of(found.word);
  return {place, bytes, {}, replaced.value_or(bytes).substr(0, kInstructionBytes), true};
}

std::string moved_entry(const Memory& memory, Address entry) {
  const Change change = change_of_entry(memory, entry);
  const Instruction moved = Instruction::at(change.original, 0);
  const uint64_t place = change.address.value();
  if (moved.is_call() || moved.is_indirect_call() || moved.loads_literal() || moved.is_trap() ||
      moved.word == kSystemCall || (moved.target() == kScratch && !moved.is_jump())) {
    throw cannot_hook(entry, "its first instruction cannot be moved");
  }
  // In code that has landing pads, there is none at the place to go on from.
  const bool may_jump = change.address == entry;
  std::string code;
  Assembler out(code);
  if (!may_jump) out.put(first_of(memory, entry).word);
  if (const auto address = moved.address_made(place)) {
    out.set(moved.target(), *address);
  } else if (const auto destination = moved.destination(place)) {
    if (moved.is_branch()) {  // over the way on
      const uint32_t distance = ((1U << (moved.is_branch_on_bit() ? 14 : 19)) - 1) << 5;
      out.put((moved.word & ~distance) | (1 + Assembler::kFarJumpBytes / kInstructionBytes) << 5);
      out.jump_far(change.address + kInstructionBytes, may_jump);
    }
    out.jump_far(Address(*destination), may_jump);
    return code;
  } else {
    out.put(moved.word);
  }
  out.jump_far(change.address + kInstructionBytes, may_jump);
  return code;
}

std::string undo_start(const Memory& memory, Address entry) {
  const Instruction first = first_of(memory, entry);
  return first.is(0xffffffbf, kSignReturn) ? bytes_of(first.word | kCheckReturn) : "";
}

std::vector<Address> return_addresses_in(const Memory& memory, Address entry) {
  std::string code(kMostBytes, '\0');
  code.resize(memory.read_some(entry, std::as_writable_bytes(std::span(code))));
  const Change change = change_of_entry(memory, entry);
  code.replace(change.address - entry, kInstructionBytes, change.original);
  std::vector<Address> addresses;
  std::set<size_t> seen;
  for (std::vector<size_t> left{0}; !left.empty();) {
    const size_t at = left.back();
    left.pop_back();
    const Instruction next = Instruction::at(code, at);
    if (next.is_trap() || !seen.insert(at).second) continue;
    const bool calls = next.is_call() || next.is_indirect_call();
    if (calls) addresses.push_back(entry + at + kInstructionBytes);
    if (const auto destination = calls ? std::nullopt : next.destination(at))
      left.push_back(*destination);
    if (calls || !(next.is_jump() || next.goes_through_register()))
      left.push_back(at + kInstructionBytes);
  }
  return addresses;
}

}  // namespace biopsy::agent
