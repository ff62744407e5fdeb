#pragma once

#include "attach/debugger.h"
#include "attach/guardian/channel.h"

namespace biopsy::agent {

// How a process is reached.
struct Access {
  Target& target;
  guardian::Subject subject;
  std::string executable;        // the biopsy program
  Debugger* debugger = nullptr;  // that holds it, if any
};

// Target::hook_allocations() for a process of this machine.
std::unique_ptr<AllocationHooks> hook_allocations(const Access& access,
                                                  const AllocationHooks::Plan& plan,
                                                  Unwinder& unwinder, Monitor& monitor);

}  // namespace biopsy::agent
