#pragma once

#include "base/address.h"
#include "target/safeguards.h"

namespace biopsy {

// Throws Unsafe if the kernel would punish `thread` for running the stub at `stub`: for its system
// calls, by seccomp, or for its way of returning, by a shadow stack. Call it as the thread's tracer
// where possible, since only that can read a filter.
void check_confinement(int pid, int thread, Address stub, Intrusion intrusion,
                       const Safeguards& safeguards);

}  // namespace biopsy
