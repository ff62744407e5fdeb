#pragma once

#include <vector>

#include "profile/call_graph.h"

namespace biopsy {

// Works out each function's total from the own amounts and the calls. Where functions call each
// other in a cycle, the calls count some time twice and do not say how much, so the total is an
// upper bound. Returns those functions.
std::vector<uint32_t> derive_totals(CallGraph& graph);

}  // namespace biopsy
