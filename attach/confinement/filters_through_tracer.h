#pragma once

#include "attach/confinement/seccomp_filter.h"
#include "attach/targets/held_process.h"

// read_seccomp_filters() for a thread that a debugger's server traces. The server is our
// debugger's own helper, and is made to ask the kernel as a target is made to do anything.
namespace biopsy {

// `executable` is the biopsy program.
std::optional<std::vector<SeccompFilter>> read_filters_through_tracer(const std::string& executable,
                                                                      int thread);

// The guardian's part. Empty if the kernel refuses.
std::vector<SeccompFilter> read_filters_in(const HeldProcess& tracer, int thread);

}  // namespace biopsy
