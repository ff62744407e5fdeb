#pragma once

#include "attach/targets/held_process.h"
#include "target/allocation_hooks.h"

namespace biopsy::agent {

// Throws Unsafe if hooking is expected to hold the process for too long.
void check_cost(const Target& target, int pid);

// LiveProcess::hook_allocations() for a process of this machine.
std::unique_ptr<AllocationHooks> hook_allocations(const Access& access,
                                                  const AllocationHooks::Plan& plan,
                                                  Unwinder& unwinder, Monitor& monitor);

}  // namespace biopsy::agent
