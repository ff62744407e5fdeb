#include "attach/stack_sampling/registers.h"

// Never reached: nothing can be attached to on this architecture.
namespace biopsy::sampling {

uint64_t perf_register_mask() {
  return 0;
}

Registers registers_from_perf(std::span<const uint64_t> /*values*/) {
  return {};
}

Registers registers_of_blocked(const KernelThread::State& /*state*/) {
  return {};
}

bool was_asleep(const Registers& /*stopped*/) {
  return false;
}

}  // namespace biopsy::sampling
