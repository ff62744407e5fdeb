#include "arch/architecture.h"

#include <elf.h>

#include <algorithm>

namespace biopsy {

std::string_view Architecture::name_of_call(int64_t number) const {
  const auto found = std::ranges::find(system_calls, number, &SystemCall::number);
  return found != system_calls.end() ? found->name : "";
}

std::optional<Processor> processor_of_elf(uint16_t machine) {
  if (machine == EM_X86_64) return Processor::kX86_64;
  if (machine == EM_AARCH64) return Processor::kAarch64;
  return std::nullopt;
}

}  // namespace biopsy
