#pragma once

#include <functional>

#include "attach/confinement/seccomp_filter.h"
#include "base/address.h"
#include "target/safeguards.h"
#include "target/target.h"

namespace biopsy {

// Throws if `caller` would come to harm by running the stub at `stub`: by seccomp, for its system
// calls; by a shadow stack, for its way of returning; or by the loss of SME's state. Only the
// thread's tracer can read a filter, so all others give a `read_through_tracer`.
using FilterReader = std::function<std::optional<std::vector<SeccompFilter>>(int thread)>;
void check_confinement(int pid, const Thread& caller, Address stub, Intrusion intrusion,
                       const Safeguards& safeguards, const FilterReader& read_through_tracer = {});

}  // namespace biopsy
