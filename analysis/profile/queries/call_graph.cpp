#include "profile/queries/call_graph.h"

#include <algorithm>
#include <unordered_map>

#include "profile/walk.h"

namespace biopsy {
namespace {

class GraphOfStacks {
 public:
  explicit GraphOfStacks(const Profile& profile)
      : profile_(profile),
        totals_(profile.totals(0)),
        has_calls_(profile.measures().size() > 1 && profile.measures()[1].name == kCallsMeasure),
        functions_(profile.frame_count(), kNone) {}

  CallGraph build() && {
    walk_stacks(
        profile_, [&](StackId stack) { enter(stack); },
        [&](StackId stack) {
          --open_functions_[function_of(stack)];
          if (const uint32_t call = call_of(stack); call != kNone) --open_calls_[call];
        });
    return std::move(graph_);
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  void enter(StackId stack) {
    const uint32_t index = function_of(stack);
    graph_.functions[index].self += profile_.values(stack)[0];
    add(graph_.functions[index], open_functions_[index], stack);
    if (const uint32_t call = call_of(stack); call != kNone) {
      add(graph_.calls[call], open_calls_[call], stack);
    }
  }

  // What is inside an entry that is still open was counted with that one.
  void add(auto& entry, uint32_t& open, StackId stack) const {
    if (open++ == 0) entry.total += totals_[stack];
    if (has_calls_) entry.calls = entry.calls.value_or(0) + profile_.values(stack)[1];
  }

  uint32_t function_of(StackId stack) {
    uint32_t& index = functions_[profile_.top_of(stack)];
    if (index != kNone) return index;
    const Frame& frame = profile_.frame(profile_.top_of(stack));
    const auto [entry, is_new] = indexes_.try_emplace(function_key(frame), graph_.functions.size());
    if (is_new) {
      graph_.functions.push_back({frame});
      open_functions_.push_back(0);
    }
    return index = entry->second;
  }

  uint32_t call_of(StackId stack) {
    if (profile_.caller_of(stack) == kEmptyStack) return kNone;
    const uint32_t caller = function_of(profile_.caller_of(stack));
    const uint32_t callee = function_of(stack);
    const auto [entry, is_new] =
        calls_.try_emplace(uint64_t{caller} << 32 | callee, graph_.calls.size());
    if (is_new) {
      graph_.calls.push_back({caller, callee});
      open_calls_.push_back(0);
    }
    return entry->second;
  }

  const Profile& profile_;
  std::vector<double> totals_;
  bool has_calls_;
  CallGraph graph_;
  std::vector<uint32_t> functions_;  // by frame
  std::map<Frame, uint32_t> indexes_;
  std::unordered_map<uint64_t, uint32_t> calls_;
  std::vector<uint32_t> open_functions_;
  std::vector<uint32_t> open_calls_;
};

}  // namespace

Frame function_key(const Frame& frame) {
  // Code without a name is told apart by its module alone, or each instruction would be a row.
  return {.function = frame.function, .file = frame.file};
}

double CallGraph::total() const {
  double sum = 0;
  for (const Function& function : functions) sum += function.self;
  return sum;
}

std::vector<const CallGraph::Function*> rank_functions(const CallGraph& graph,
                                                       double CallGraph::Function::*order) {
  std::vector<const CallGraph::Function*> functions;
  for (const CallGraph::Function& function : graph.functions) functions.push_back(&function);
  std::ranges::stable_sort(functions, std::greater(), [&](const CallGraph::Function* function) {
    return std::pair(function->*order, function->self + function->total);
  });
  return functions;
}

CallGraph call_graph_of(const Profile& profile) {
  return GraphOfStacks(profile).build();
}

}  // namespace biopsy
