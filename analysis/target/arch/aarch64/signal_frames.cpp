#include <cstring>

#include "arch/aarch64/registers.h"
#include "target/arch/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::aarch64 {
namespace {

constexpr uint64_t kMostVectorBytes = 96 << 10;

// Above the frame is either the interrupted stack or the end of the stack for signals.
bool is_plausible(const SignalContext& frame, uint64_t at) {
  return frame.link == 0 && (frame.registers[kSp] - at < kMostVectorBytes ||
                             frame.other_stack + frame.other_stack_bytes - at < kMostVectorBytes);
}

}  // namespace

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers) {
  const Address start = first_readable(memory, Address((registers[kSp] + 15) / 16 * 16));
  const CopiedMemory stack(memory, start, kMostBytesOfAHandler);
  std::vector<SignalFrame> frames;
  for (Address at = start; at < stack.end(); at = at + 16) {
    if (stack.try_read<uint64_t>(at + sizeof(SignalContext)) != kVectorRecordHeader) continue;
    const auto frame = stack.read<SignalContext>(at);
    if (!is_plausible(frame, at.value())) continue;
    Registers interrupted{Processor::kAarch64};
    std::ranges::copy(frame.registers, interrupted.words.begin());
    interrupted[kTpidr] = registers[kTpidr];
    find_system_call(interrupted, memory);
    frames.push_back({Signal::of({frame.siginfo, sizeof frame.siginfo}), interrupted});
    // What lies above the stack for signals is not this thread's.
    if (interrupted.stack_pointer() - at > kMostBytesOfAHandler) break;
  }
  return frames;
}

}  // namespace biopsy::aarch64
