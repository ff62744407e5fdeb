#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "target/arch/machine.h"

namespace biopsy {

void find_system_call(Registers& registers, const Memory& code) {
  using namespace aarch64;
  if (registers.processor != Processor::kAarch64) return;
  const auto is_call = [&](Address at) { return code.try_read<uint32_t>(at) == kSystemCall; };
  const bool is_rewound = is_call(registers.program_counter());
  if (!is_rewound && !is_call(registers.program_counter() - kInstructionBytes)) return;
  registers.phase = is_rewound ? Registers::Phase::kRewound : Registers::Phase::kReturned;
  registers.system_call = static_cast<int32_t>(registers[kCallNumber]);
}

}  // namespace biopsy
