#pragma once

#include <cstdint>

namespace biopsy::launcher {

// The least that our cgroup or one above it has left, counting page cache as free. biopsy's own
// reading is more thorough, but it can run only once it has been unpacked.
uint64_t free_memory();

}  // namespace biopsy::launcher
