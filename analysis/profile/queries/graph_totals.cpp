#include "profile/queries/graph_totals.h"

#include <algorithm>

namespace biopsy {
namespace {

using Neighbours = std::vector<std::vector<uint32_t>>;

// Calls `finish` for each function that `start` newly reaches, after those that it leads to.
void search(const Neighbours& neighbours, uint32_t start, std::vector<bool>& is_seen, auto finish) {
  if (is_seen[start]) return;
  is_seen[start] = true;
  std::vector<std::pair<uint32_t, size_t>> path{{start, 0}};
  while (!path.empty()) {
    auto& [function, done] = path.back();
    if (done == neighbours[function].size()) {
      finish(function);
      path.pop_back();
    } else if (const uint32_t next = neighbours[function][done++]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
}

// By function: one member of its strongly connected component (Kosaraju's algorithm).
std::vector<uint32_t> cycles_of(const CallGraph& graph) {
  const size_t count = graph.functions.size();
  Neighbours callees(count);
  Neighbours callers(count);
  for (const CallGraph::Call& call : graph.calls) {
    callees[call.caller].push_back(call.callee);
    callers[call.callee].push_back(call.caller);
  }
  std::vector<uint32_t> order;
  std::vector<bool> is_seen(count);
  for (uint32_t function = 0; function < count; ++function) {
    search(callees, function, is_seen, [&](uint32_t each) { order.push_back(each); });
  }
  std::vector<uint32_t> cycles(count);
  is_seen.assign(count, false);
  for (auto leader = order.rbegin(); leader != order.rend(); ++leader) {
    search(callers, *leader, is_seen, [&](uint32_t each) { cycles[each] = *leader; });
  }
  return cycles;
}

}  // namespace

std::vector<uint32_t> derive_totals(CallGraph& graph) {
  const std::vector<uint32_t> cycles = cycles_of(graph);
  std::vector<double> cycle_totals(cycles.size());
  std::vector<uint32_t> cycle_sizes(cycles.size());
  for (size_t index = 0; index < cycles.size(); ++index) {
    graph.functions[index].total = graph.functions[index].self;
    cycle_totals[cycles[index]] += graph.functions[index].self;
    ++cycle_sizes[cycles[index]];
  }
  for (const CallGraph::Call& call : graph.calls) {
    if (call.caller != call.callee) graph.functions[call.caller].total += call.total;
    if (cycles[call.caller] != cycles[call.callee]) cycle_totals[cycles[call.caller]] += call.total;
  }
  const double whole = graph.total();
  std::vector<uint32_t> in_cycles;
  for (uint32_t index = 0; index < cycles.size(); ++index) {
    double& total = graph.functions[index].total;
    total = std::min({total, cycle_totals[cycles[index]], whole});
    if (cycle_sizes[cycles[index]] > 1) in_cycles.push_back(index);
  }
  return in_cycles;
}

void limit_totals(CallGraph& graph) {
  const double whole = graph.total();
  for (CallGraph::Function& function : graph.functions) {
    function.total = std::max(function.self, std::min(function.total, whole));
  }
  for (CallGraph::Call& call : graph.calls) {
    call.total = std::min(
        {call.total, graph.functions[call.caller].total, graph.functions[call.callee].total});
  }
}

}  // namespace biopsy
