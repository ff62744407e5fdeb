#pragma once

#include <map>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

#include "heap/dominators/dominator_tree.h"
#include "heap/leaks/digest.h"
#include "heap/queries/holders.h"

namespace biopsy {

// Gives each reachable object one parent. Dominators would not do: a second referrer, even a stack
// that passes by, would take an object away from its holder.
class HolderForest {
 public:
  struct Root {
    bool conservative = false;
    std::vector<NodeId> objects;
  };

  HolderForest(const HeapGraph& graph, Monitor& monitor)
      : parents(graph.object_count()),
        graph_(graph),
        monitor_(monitor),
        seen_(graph.object_count()) {
    for (const std::string& name : graph.type_names()) {
      has_stack_.push_back(name == kThreadType || name == kFiberType);
    }
    start_at_classes();
    start_at_roots(false);
    start_at_roots(true);
    weigh();
  }

  Tally held(NodeId node) const {
    const auto [objects, bytes] = weights_[node];
    return {objects, bytes == kHuge ? huge_bytes_.at(node) : bytes};
  }

  bool is_reachable(NodeId node) const { return seen_[node]; }

  // Ends the use of held() and starts_chain().
  void forget_weights() { weights_.release(); }

  // The runtime's own records, such as inline caches. A closure's variables are the program's.
  bool is_bookkeeping(NodeId node) const {
    return graph_.kind(node) == ObjectKind::kInternal && graph_.text(node) != kClosureText;
  }

  // Whether `node` starts a linked list, whose links are not holders of their own.
  bool starts_chain(NodeId node) const {
    constexpr uint32_t kLeastLinks = 8;
    if (graph_.kind(node) != ObjectKind::kPlain) return false;
    uint32_t alike = 0;
    NodeId link = node;
    for (int step = 0; step < 32 && link != kNoNode; ++step, link = heaviest_child(link)) {
      if (alike + weights_[link].objects < kLeastLinks) break;
      if (graph_.type(link) == graph_.type(node) && ++alike == kLeastLinks) return true;
    }
    return false;
  }

  std::vector<NodeId> classes;
  std::map<std::string, Root> roots;
  FlatArray<NodeId> parents;

 private:
  static constexpr uint32_t kHuge = UINT32_MAX;

  struct Weight {
    uint32_t objects;
    uint32_t bytes;  // or kHuge
  };

  void add_weight(NodeId node, Tally more) {
    more += held(node);
    weights_[node] = {static_cast<uint32_t>(more.objects),
                      static_cast<uint32_t>(std::min<uint64_t>(more.bytes, kHuge))};
    if (more.bytes >= kHuge) huge_bytes_[node] = more.bytes;
  }

  NodeId heaviest_child(NodeId node) const {
    NodeId best = kNoNode;
    for (const NodeId child : graph_.references(node)) {
      if (parents[child] != node || !seen_[child]) continue;
      if (best == kNoNode || held(child).bytes >= held(best).bytes) best = child;
    }
    return best;
  }

  void weigh() {
    order_.shrink_to(order_.size());
    weights_.grow_to(graph_.object_count());
    for (size_t i = order_.size(); i-- > 0;) {
      const NodeId node = order_[i];
      add_weight(node, {1, node == graph_.tracer() ? 0 : graph_.bytes(node)});
      if (parents[node] != kNoNode) add_weight(parents[node], held(node));
    }
    order_.release();
  }

  bool reach(NodeId node, NodeId parent) {
    if (seen_[node]) return false;
    seen_[node] = true;
    parents[node] = parent;
    order_.push_back(node);
    return true;
  }

  void start_at_classes() {
    const Holders holders(graph_, monitor_);
    for (NodeId node = 0; node < graph_.object_count(); ++node) {
      if (graph_.kind(node) != ObjectKind::kClass || !holders.is_reachable(node)) continue;
      const std::string_view name = graph_.text(node);
      if (name.empty() || name.starts_with("#<") || name.starts_with("singleton of ")) continue;
      reach(node, kNoNode);
      classes.push_back(node);
    }
  }

  void start_at_roots(bool conservative) {
    for (const RootSet& set : graph_.root_sets()) {
      if (set.conservative != conservative) continue;
      // Fibers come and go, and are named by address.
      Root& root = roots[set.name.starts_with("fiber ") ? kFiberStacks : set.name];
      root.conservative = conservative;
      for (const NodeId node : set.objects) {
        if (reach(node, kNoNode)) root.objects.push_back(node);
      }
    }
    spread();
  }

  // Crystal links all fibers in one list. It goes whole to what reaches it first, or else whatever
  // waits for one fiber would be blamed for that fiber's neighbours.
  void follow_fibers(NodeId first) {
    for (std::vector<NodeId> left{first}; !left.empty();) {
      const NodeId fiber = left.back();
      left.pop_back();
      for (const NodeId next : graph_.references(fiber)) {
        if (graph_.type(next) == graph_.type(first) && reach(next, fiber)) left.push_back(next);
      }
    }
  }

  // Breadth first, but references that may be gone in a moment wait until no others are left.
  void spread() {
    std::queue<NodeId> waiting;
    while (next_ < order_.size() || !waiting.empty()) {
      if (next_ == order_.size()) {
        for (const NodeId target : graph_.references(waiting.front())) {
          reach(target, waiting.front());
        }
        waiting.pop();
        continue;
      }
      if (next_ % (1 << 16) == 0) monitor_.check();
      const NodeId node = order_[next_++];
      if (has_stack_[graph_.type(node)] && graph_.type_name(node) == kFiberType)
        follow_fibers(node);
      const bool is_fleeting = has_stack_[graph_.type(node)] || is_bookkeeping(node);
      bool waits = is_fleeting;
      const std::span<const NodeId> targets = graph_.references(node);
      for (size_t i = 0; i < targets.size() && !is_fleeting; ++i) {
        if (graph_.is_guess(node, i)) {
          waits = true;
        } else {
          reach(targets[i], node);
        }
      }
      if (waits) waiting.push(node);
    }
  }

  const HeapGraph& graph_;
  Monitor& monitor_;
  std::vector<bool> seen_;
  std::vector<bool> has_stack_;  // by type
  FlatArray<NodeId> order_;      // parents first
  size_t next_ = 0;
  FlatArray<Weight> weights_;
  std::unordered_map<NodeId, uint64_t> huge_bytes_;
};

}  // namespace biopsy
