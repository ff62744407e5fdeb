#pragma once

#include "crystal/gc/blocks.h"

namespace biopsy::crystal::gc {

// The first slot of each free list that these threads have taken for themselves. The collector's
// record of a thread is found by its shape. A build without such lists gives none.
std::vector<Address> find_thread_lists(const Memory& memory, const Blocks& blocks,
                                       const std::vector<Thread>& threads);

}  // namespace biopsy::crystal::gc
