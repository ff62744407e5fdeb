#pragma once

#include <cstddef>

namespace biopsy::crystal {

// Has the kernel supply the pages of a large new allocation at once, which takes a fraction of the
// time that a fault for each would.
void prefault(void* start, size_t length);

}  // namespace biopsy::crystal
