#pragma once

#include "crystal/heap/describer.h"

namespace biopsy::crystal {

// Gives an empty `builder` the address, size and references of each cell.
void place_cells(const Cells& cells, GraphBuilder& builder);

// After that, adds the types, the labels, the notes on references, the stacks and the roots.
// Returns how many reachable objects are of a class with no name.
uint64_t fill_graph(const Findings& findings, GraphBuilder& builder, Monitor& monitor);

}  // namespace biopsy::crystal
