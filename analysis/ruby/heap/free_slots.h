#pragma once

#include "heap/graph/graph.h"

namespace biopsy::ruby {

// An estimate, since a dump lists no free slots.
uint64_t free_slot_bytes(const HeapGraph& graph);

}  // namespace biopsy::ruby
