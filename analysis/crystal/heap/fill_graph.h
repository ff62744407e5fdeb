#pragma once

#include "crystal/heap/describer.h"

namespace biopsy::crystal {

// Adds each cell and stack to an empty `builder`, with its label and references, and the roots.
// Returns how many reachable objects are of a class with no name.
uint64_t fill_graph(const Findings& findings, GraphBuilder& builder, Monitor& monitor);

}  // namespace biopsy::crystal
