#pragma once

#include "crystal/heap/identities.h"
#include "heap/graph_builder.h"

namespace biopsy::crystal {

// All that was learnt of one heap.
struct Findings {
  const Cells& cells;
  const Classes& classes;
  const Identities& identities;
  const std::vector<Hold>& holds;
  const FiberSample& sample;
};

// Gives each cell its type, label and references. Raw memory is named after its owner:
// "Array(String) buffer". Each stack is an internal object of no size, so that it has a retained
// size. Returns how many reachable objects are of a class with no name.
uint64_t fill_graph(const Memory& memory, const Findings& findings, GraphBuilder& builder,
                    Monitor& monitor);

}  // namespace biopsy::crystal
