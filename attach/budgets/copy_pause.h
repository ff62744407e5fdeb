#pragma once

#include <vector>

#include "base/duration.h"
#include "target/memory/mapping.h"

namespace biopsy {

// For how long a process stands still while it copies itself, given a free processor. The figure is
// a generous one, unless that is over `limit` and a measurement could bring it under.
Duration estimate_copy_pause(int pid, const std::vector<Mapping>& mappings, Duration limit);

}  // namespace biopsy
