#include "profile/formats/listed_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "profile/queries/graph_totals.h"

namespace biopsy {
namespace {

void add_amounts(auto& sum, const auto& more) {
  sum.total += more.total;
  if (more.calls) sum.calls = sum.calls.value_or(0) + *more.calls;
}

}  // namespace

uint32_t ListedGraph::add_function(CallGraph::Function function) {
  listed_.functions.push_back(std::move(function));
  return static_cast<uint32_t>(listed_.functions.size() - 1);
}

void ListedGraph::tell_namesakes_apart() {
  std::map<Frame, std::set<uint32_t>> lines;
  for (const CallGraph::Function& function : listed_.functions) {
    lines[function_key(function.frame)].insert(function.frame.line);
  }
  for (CallGraph::Function& function : listed_.functions) {
    Frame& frame = function.frame;
    if (frame.line == 0 || lines[function_key(frame)].size() == 1) continue;
    frame.function += fmt::format(":{}", frame.line);
  }
}

CallGraph ListedGraph::merged() const {
  CallGraph graph;
  std::map<Frame, uint32_t> by_key;
  std::vector<uint32_t> merged_into;
  for (const CallGraph::Function& function : listed_.functions) {
    const auto [entry, is_new] =
        by_key.try_emplace(function_key(function.frame), graph.functions.size());
    if (is_new) graph.functions.push_back({function.frame});
    merged_into.push_back(entry->second);
    graph.functions[entry->second].self += function.self;
    add_amounts(graph.functions[entry->second], function);
  }

  std::map<std::pair<uint32_t, uint32_t>, size_t> by_pair;
  for (const CallGraph::Call& call : listed_.calls) {
    const uint32_t caller = merged_into[call.caller];
    const uint32_t callee = merged_into[call.callee];
    if (caller == callee && call.caller != call.callee) {
      graph.functions[caller].total -= call.total;  // it was in the totals of both
      continue;
    }
    const auto [entry, is_new] = by_pair.try_emplace({caller, callee}, graph.calls.size());
    if (is_new) graph.calls.push_back({caller, callee});
    add_amounts(graph.calls[entry->second], call);
  }

  for (size_t index = 0; index < merged_into.size(); ++index) {
    double& total = graph.functions[merged_into[index]].total;
    total = std::max(total, listed_.functions[index].total);
  }
  return graph;
}

Recording ListedGraph::finish(const Measure& measure) && {
  tell_namesakes_apart();
  Recording recording;
  recording.graph = merged();
  limit_totals(*recording.graph);
  recording.profile = guess_stacks(*recording.graph, measure);
  return recording;
}

}  // namespace biopsy
