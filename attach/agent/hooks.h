#pragma once

#include "attach/held_process.h"

namespace biopsy::agent {

// Target::hook_allocations() for a process of this machine.
std::unique_ptr<AllocationHooks> hook_allocations(const Access& access,
                                                  const AllocationHooks::Plan& plan,
                                                  Unwinder& unwinder, Monitor& monitor);

}  // namespace biopsy::agent
