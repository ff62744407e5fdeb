#pragma once

#include "target/allocation_hooks.h"
#include "target/symbols/modules.h"

namespace biopsy::crystal {

// The collector's functions through which a Crystal program allocates. Throws an Error if they
// cannot be found.
std::vector<AllocationHooks::Allocator> find_allocators(const Target& target,
                                                        const Modules& modules);

// Whether a function only passes a request on to those, and so says nothing about who allocates.
bool is_allocator_wrapper(std::string_view function);

}  // namespace biopsy::crystal
