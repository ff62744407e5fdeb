#pragma once

#include <vector>

#include "heap/dominators/dominator_tree.h"

namespace biopsy {

// By TypeId: the type's reachable objects and all that they lead to, each counted once, whether or
// not something else keeps it too.
//
// References to a class or module are not followed, since every object would reach the whole
// program through its own. Nor are those to what is outside the heap, such as a fiber's stack.
std::vector<Tally> reach_of_types(const HeapGraph& graph, const DominatorTree& tree,
                                  Monitor& monitor);

}  // namespace biopsy
