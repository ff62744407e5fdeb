#pragma once

#include <vector>

#include "profile/queries/call_graph.h"

namespace biopsy {

// Works out each function's total from the own amounts and the calls. Where functions call each
// other in a cycle, the calls count some time twice and do not say how much, so the total is an
// upper bound. Returns those functions.
std::vector<uint32_t> derive_totals(CallGraph& graph);

// Some files count each level of a recursion, so that a part seems larger than its whole. This
// keeps a function's total between its own amount and the whole, and a call's within those of its
// ends.
void limit_totals(CallGraph& graph);

}  // namespace biopsy
