#pragma once

#include <string>
#include <vector>

#include "attach/undo/change.h"
#include "target/allocation_hooks.h"

namespace biopsy::agent {

// The agent, with a hook for each allocator of one process. It runs at any address.
struct Image {
  struct Hook {
    Change change;      // all but `wanted`, which depends on where the code goes
    size_t offset = 0;  // in the code
  };

  std::string code;
  std::vector<Hook> hooks;

  // Lets an exception from a finalizer pass through a hook; see arch/hooks.h.
  std::optional<Change> trampoline;

  // Return addresses by which one allocator is known to be calling another.
  std::vector<Address> inner_calls;

  // Code that has to be within a jump of the agent, if any.
  Address near;

  // Throws Unsafe if `base` is out of reach.
  std::vector<Change> changes_for(Address base) const;
};

// What an earlier hook replaced, if that is what `address` is.
std::optional<std::string> replaced_by_hook_at(const Memory& memory, Address address);

Unsafe cannot_hook(Address entry, std::string_view reason);

// Throws Unsafe for an allocator that cannot be shown to be safe to hook.
Image build_image(const AllocationHooks::Plan& plan, const Memory& memory,
                  const std::vector<Mapping>& mappings, Unwinder& unwinder);
Image build_native_image(const AllocationHooks::Plan& plan, const Memory& memory,
                         const std::vector<Mapping>& mappings);

}  // namespace biopsy::agent
