#pragma once

#include <functional>

#include "attach/confinement/seccomp_filter.h"
#include "base/address.h"
#include "target/safeguards.h"

namespace biopsy {

// Throws Unsafe if the kernel would punish `thread` for running the stub at `stub`: for its system
// calls, by seccomp, or for its way of returning, by a shadow stack. Only the thread's tracer can
// read a filter, so any other caller gives a `read_through_tracer`.
using FilterReader = std::function<std::optional<std::vector<SeccompFilter>>(int thread)>;
void check_confinement(int pid, int thread, Address stub, Intrusion intrusion,
                       const Safeguards& safeguards, const FilterReader& read_through_tracer = {});

}  // namespace biopsy
