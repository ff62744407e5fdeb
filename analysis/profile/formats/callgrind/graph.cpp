#include "profile/formats/callgrind/graph.h"

#include <tuple>
#include <utility>

#include "profile/queries/graph_totals.h"

namespace biopsy::callgrind {
namespace {

void add_calls(std::optional<double>& sum, std::optional<double> calls) {
  if (calls) sum = sum.value_or(0) + *calls;
}

}  // namespace

uint32_t CostGraph::function(const Frame& frame, bool is_inner_level) {
  const auto outer = is_inner_level ? std::optional(function(frame, false)) : std::nullopt;
  const auto [entry, is_new] =
      functions_.try_emplace({function_key(frame), is_inner_level}, graph_.functions.size());
  if (is_new) {
    budget_.spend(frame);
    graph_.functions.push_back({frame});
    outermost_.push_back(outer.value_or(entry->second));
  }
  return entry->second;
}

void CostGraph::add_cost(uint32_t function, uint64_t line, double cost) {
  graph_.functions[function].self += cost;
  Frame& frame = graph_.functions[function].frame;
  if (frame.line == 0 && !frame.file.empty() && line <= UINT32_MAX) {
    frame.line = static_cast<uint32_t>(line);
  }
}

void CostGraph::add_call(uint32_t caller, uint32_t callee, double cost,
                         std::optional<double> calls) {
  const auto [entry, is_new] = calls_.try_emplace({caller, callee}, graph_.calls.size());
  if (is_new) graph_.calls.push_back({caller, callee});
  graph_.calls[entry->second].total += cost;
  add_calls(graph_.calls[entry->second].calls, calls);
}

void CostGraph::state(uint32_t function, double total, std::optional<double> calls) {
  stated_[function] = {total, calls};
}

CostGraph::Result CostGraph::finish(bool levels_are_apart) && {
  Result result;
  for (const uint32_t index : derive_totals(graph_)) {
    const bool is_exact = levels_are_apart && !graph_.functions[index].frame.function.empty();
    if (!is_exact && !stated_.contains(index)) ++result.inexact_totals;
  }

  const CallGraph levels = std::exchange(graph_, {});
  calls_.clear();
  std::vector<uint32_t> merged(levels.functions.size());
  for (uint32_t index = 0; index < merged.size(); ++index) {
    if (outermost_[index] == index) {
      merged[index] = static_cast<uint32_t>(graph_.functions.size());
      graph_.functions.push_back(levels.functions[index]);
    } else {
      merged[index] = merged[outermost_[index]];
      graph_.functions[merged[index]].self += levels.functions[index].self;
    }
  }
  for (const CallGraph::Call& call : levels.calls) {
    add_call(merged[call.caller], merged[call.callee], call.total, call.calls);
    add_calls(graph_.functions[merged[call.callee]].calls, call.calls);
  }
  for (const auto& [index, stated] : stated_) {
    CallGraph::Function& function = graph_.functions[merged[index]];
    std::tie(function.total, function.calls) = stated;
  }
  limit_totals(graph_);
  result.graph = std::move(graph_);
  return result;
}

}  // namespace biopsy::callgrind
