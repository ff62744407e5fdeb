#include <algorithm>
#include <queue>

#include "profile/queries/call_graph.h"

namespace biopsy {
namespace {

constexpr size_t kMostStacks = 200'000;
constexpr size_t kMostDepth = 200;
constexpr double kLeastShare = 1e-5;

// In comparisons of functions. Past it the remaining parts, the smallest, get no more callers.
constexpr uint64_t kMostWork = 2'000'000'000;

// Each function's own amount is handed up to its callers in proportion, the largest part first.
class Guess {
 public:
  Guess(const CallGraph& graph, Measure measure)
      : graph_(graph), profile_({std::move(measure)}), callers_(graph.functions.size()) {
    for (const CallGraph::Function& function : graph.functions) {
      frames_.push_back(profile_.intern(function.frame));
    }
    for (const CallGraph::Call& call : graph.calls) {
      if (call.total > 0) callers_[call.callee].push_back(&call);
    }
    for (auto& callers : callers_) {
      std::ranges::stable_sort(callers, std::greater(), &CallGraph::Call::total);
    }
  }

  Profile run() && {
    for (uint32_t function = 0; function < graph_.functions.size(); ++function) {
      const double self = graph_.functions[function].self;
      if (self > 0) pending_.push({self, {function}});
    }
    least_ = graph_.total() * kLeastShare;
    while (!pending_.empty()) {
      const Part part = pending_.top();
      pending_.pop();
      hand_up(part);
    }
    return std::move(profile_);
  }

 private:
  struct Part {
    double amount;
    std::vector<uint32_t> functions;  // innermost first

    bool operator<(const Part& other) const { return amount < other.amount; }
  };

  void hand_up(const Part& part) {
    const uint32_t outermost = part.functions.back();
    work_ += (callers_[outermost].size() + 1) * (part.functions.size() + 16);
    if (work_ > kMostWork) return settle(part, part.amount);
    std::vector<const CallGraph::Call*> callers;
    double called = 0;
    double all_called = 0;
    for (const CallGraph::Call* call : callers_[outermost]) {
      if (call->caller != outermost) all_called += call->total;
      if (std::ranges::count(part.functions, call->caller) > 0) continue;
      callers.push_back(call);
      called += call->total;
    }
    if (callers.empty() || part.functions.size() == kMostDepth) return settle(part, part.amount);

    // What its callers do not account for was spent with it at the top.
    const double total = graph_.functions[outermost].total;
    const double uncalled = total > all_called ? part.amount * (1 - all_called / total) : 0;
    const bool may_split =
        ++splits_ < kMostStacks * 10 && part.amount > least_ && pending_.size() < kMostStacks;
    double left = part.amount;
    if (may_split && uncalled > least_) {
      settle(part, uncalled);
      left -= uncalled;
    }
    const double to_share = left;
    for (size_t index = 1; may_split && index < callers.size(); ++index) {
      const double amount = to_share * callers[index]->total / called;
      if (amount < least_) break;
      extend(part, callers[index]->caller, amount);
      left -= amount;
    }
    extend(part, callers.front()->caller, left);
  }

  void extend(Part part, uint32_t caller, double amount) {
    part.amount = amount;
    part.functions.push_back(caller);
    pending_.push(std::move(part));
  }

  void settle(const Part& part, double amount) {
    std::vector<FrameId> frames;
    for (const uint32_t function : part.functions) frames.push_back(frames_[function]);
    profile_.add(profile_.stack_of(frames), 0, amount);
  }

  const CallGraph& graph_;
  Profile profile_;
  std::vector<FrameId> frames_;                               // by function
  std::vector<std::vector<const CallGraph::Call*>> callers_;  // the largest first
  std::priority_queue<Part> pending_;
  double least_ = 0;
  size_t splits_ = 0;
  uint64_t work_ = 0;
};

}  // namespace

Profile guess_stacks(const CallGraph& graph, Measure measure) {
  return Guess(graph, std::move(measure)).run();
}

}  // namespace biopsy
