#pragma once

#include <map>
#include <optional>

#include "profile/formats/text_budget.h"
#include "profile/queries/call_graph.h"

namespace biopsy::callgrind {

// Gathers the costs of a callgrind file, in which a function may come up any number of times.
class CostGraph {
 public:
  // Valgrind keeps the inner levels of a recursion apart, which makes the outermost one's total
  // exact. They are merged at the end.
  uint32_t function(const Frame& frame, bool is_inner_level);

  void add_cost(uint32_t function, uint64_t line, double cost);
  void add_call(uint32_t caller, uint32_t callee, double cost, std::optional<double> calls);

  // What our own files say outright.
  void state(uint32_t function, double total, std::optional<double> calls);

  struct Result {
    CallGraph graph;
    size_t inexact_totals = 0;
  };
  Result finish(bool levels_are_apart) &&;

 private:
  CallGraph graph_;
  TextBudget budget_;
  std::map<std::pair<Frame, bool>, uint32_t> functions_;
  std::vector<uint32_t> outermost_;  // by function
  std::map<std::pair<uint32_t, uint32_t>, size_t> calls_;
  std::map<uint32_t, std::pair<double, std::optional<double>>> stated_;
};

}  // namespace biopsy::callgrind
