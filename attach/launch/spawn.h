#pragma once

#include "base/io/descriptor.h"
#include "commands/cli/front_end.h"

namespace biopsy {

// Starts a child with these as the barrier's descriptors, and gives its pid once it has stopped
// after its exec, traced by us. Throws an Error if there is no such program, or it cannot be run.
int spawn_traced(const Program& program, const Descriptor& barrier, const Descriptor& lease);

}  // namespace biopsy
