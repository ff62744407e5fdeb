#include "target/crash/signal_frames.h"

#include "target/arch/machine.h"

namespace biopsy {

Address first_readable(const Memory& memory, Address start) {
  constexpr uint64_t kPageBytes = 4096;
  for (uint64_t skipped = 0; skipped < kMostBytesOfAHandler && !memory.try_read<char>(start);
       skipped += kPageBytes) {
    start = start + (kPageBytes - start.value() % kPageBytes + start.value() % 16);
  }
  return start;
}

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers) {
  return registers.processor == Processor::kAarch64 ? aarch64::find_signal_frames(memory, registers)
                                                    : x86_64::find_signal_frames(memory, registers);
}

}  // namespace biopsy
