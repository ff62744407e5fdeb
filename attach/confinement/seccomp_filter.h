#pragma once

#include <linux/filter.h>

#include <optional>
#include <span>
#include <vector>

#include "attach/arch/machine.h"

namespace biopsy {

using SeccompFilter = std::vector<sock_filter>;

// A thread's filters. It takes CAP_SYS_ADMIN, and being the tracer that holds the thread stopped.
std::optional<std::vector<SeccompFilter>> read_seccomp_filters(int thread);

// The SECCOMP_RET_ action that the kernel would take.
uint32_t seccomp_action(std::span<const SeccompFilter> filters, const machine::SystemCall& call,
                        Address instruction);

}  // namespace biopsy
