#include "attach/stack_sampling/registers.h"

#include "attach/arch/machine.h"

namespace biopsy::sampling {

Registers registers_from_perf(std::span<const uint64_t> values) {
  const Architecture::Numbers order = machine::order_in_perf();
  Registers registers;
  for (size_t index = 0; index < std::min(values.size(), order.size()); ++index) {
    registers[order[index]] = values[index];
  }
  return registers;
}

Registers registers_of_blocked(const KernelThread::State& state) {
  Registers registers =
      machine::registers_of_frame(state.program_counter.value(), state.stack_pointer.value(), 0);
  registers.system_call = state.system_call;
  return registers;
}

}  // namespace biopsy::sampling
