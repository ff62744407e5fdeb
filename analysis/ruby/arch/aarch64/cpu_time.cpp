#include "arch/aarch64/instruction.h"
#include "ruby/cpu_time/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

using aarch64::Instruction;

constexpr size_t kLongestFunction = 32 * aarch64::kInstructionBytes;

// Up to its first return, without what only makes or ends a frame.
std::vector<Instruction> work_of(const Memory& memory, Address function) {
  const CopiedMemory code(memory, function, kLongestFunction);
  std::vector<Instruction> work;
  for (size_t at = 0; at < kLongestFunction; at += aarch64::kInstructionBytes) {
    const Instruction next = Instruction::at(code.bytes(), at);
    if (next.is_return()) return work;
    if (next.is_jump() || next.goes_through_register()) continue;
    if (next.target() == 0) work.push_back(next);
  }
  return {};
}

// ldr x0, [x0, objspace]; ldrb or ldr w0, [x0, byte]; ubfx x0, x0, 5, 1
std::optional<CollectorFlag> decode_collector_flag(const Memory& memory, Address rb_during_gc) {
  const std::vector<Instruction> work = work_of(memory, rb_during_gc);
  if (work.size() < 3 || !work.back().is(0x7fbfffff, 0x53051400)) return std::nullopt;
  const auto objspace = work.end()[-3].plain_access();
  const auto byte = work.end()[-2].plain_access();
  if (!objspace || !byte || !objspace->loads || !byte->loads) return std::nullopt;
  return CollectorFlag{static_cast<int32_t>(objspace->offset), static_cast<int32_t>(byte->offset),
                       1 << 5};
}

// ldr x0, [x0, count]
std::optional<int32_t> decode_collection_count(const Memory& memory, Address rb_gc_count) {
  const std::vector<Instruction> work = work_of(memory, rb_gc_count);
  const auto count = work.empty() ? std::nullopt : work.back().plain_access();
  if (!count || !count->loads || count->bytes != sizeof(uint64_t)) return std::nullopt;
  return static_cast<int32_t>(count->offset);
}

}  // namespace

const Machine kAarch64{decode_collector_flag, decode_collection_count, 0xd0};

}  // namespace biopsy::ruby
