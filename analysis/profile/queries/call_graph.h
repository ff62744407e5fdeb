#pragma once

#include <optional>
#include <vector>

#include "profile/profile.h"

namespace biopsy {

// A profile by function, without the stacks. Amounts are in its first measure.
struct CallGraph {
  struct Function {
    Frame
        frame;  // a name and a file tell one function from another; the line is any one of its own
    double self = 0;
    double total = 0;  // with what it calls; a recursive call is not counted again
    std::optional<double> calls;
  };

  struct Call {
    uint32_t caller = 0;  // in `functions`
    uint32_t callee = 0;
    double total = 0;  // of the callee, when called from there
    std::optional<double> calls;
  };

  std::vector<Function> functions;
  std::vector<Call> calls;  // one for each pair

  double total() const;
};

// The name of a profile's second measure, if it has one: how often each stack was entered.
inline constexpr char kCallsMeasure[] = "calls";

// What all the frames of one function have in common.
Frame function_key(const Frame& frame);

CallGraph call_graph_of(const Profile& profile);

// The largest first, by `self` or `total` and then by the other.
std::vector<const CallGraph::Function*> rank_functions(const CallGraph& graph,
                                                       double CallGraph::Function::*order);

// Stacks that would give about this graph, supposing that a function spends its time alike
// whoever calls it. Each function's own amount stays exact.
Profile guess_stacks(const CallGraph& graph, Measure measure);

}  // namespace biopsy
