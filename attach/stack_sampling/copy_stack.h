#pragma once

#include <cstddef>
#include <vector>

#include "base/address.h"

namespace biopsy::sampling {

// Fills `into` from `start` to the end of that stack's memory, or up to a limit.
void copy_stack(int pid, Address start, std::vector<std::byte>& into);

}  // namespace biopsy::sampling
