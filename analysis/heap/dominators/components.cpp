#include "heap/dominators/components.h"

#include <algorithm>

namespace biopsy {

// Tarjan's algorithm, without recursion: a linked list may be millions long.
class Components::Search {
 public:
  Search(const HeapGraph& graph, const std::vector<bool>& is_barrier, Components& result,
         Monitor& monitor)
      : graph_(graph),
        is_barrier_(is_barrier),
        result_(result),
        monitor_(monitor),
        places_(result.numbers_),
        is_closed_(graph.object_count()) {}

  void start_at(NodeId start) {
    if (places_[start] == 0) enter(start);
    while (!frames_.empty()) {
      Frame& frame = frames_.back();
      const std::span<const NodeId> targets = graph_.references(frame.node);
      if (frame.next == targets.size()) {
        leave();
        continue;
      }
      const NodeId target = targets[frame.next++];
      if (is_barrier_[target]) continue;
      if (places_[target] == 0) {
        enter(target);
      } else if (!is_closed_.contains(target)) {
        frame.lowest = std::min(frame.lowest, places_[target]);
      }
    }
  }

 private:
  struct Frame {
    NodeId node;
    uint32_t next;    // of its references
    uint32_t lowest;  // the earliest place in open_ that it leads to
  };

  void enter(NodeId node) {
    if (++entered_ % (1 << 16) == 0) monitor_.check();
    open_.push_back(node);
    places_[node] = open_.size();
    frames_.push_back({node, 0, places_[node]});
  }

  void leave() {
    const Frame frame = frames_.back();
    frames_.pop_back();
    if (frame.lowest < places_[frame.node]) {
      frames_.back().lowest = std::min(frames_.back().lowest, frame.lowest);
      return;
    }
    close(std::span(open_).subspan(frame.lowest - 1));
    open_.resize(frame.lowest - 1);
  }

  void close(std::span<const NodeId> members) {
    const uint32_t component = result_.count();
    Tally tally;
    for (const NodeId node : members) {
      is_closed_.insert(node);
      result_.numbers_[node] = component + 1;
      tally += {1, graph_.bytes(node)};
    }
    for (const NodeId node : members) {
      for (const NodeId target : graph_.references(node)) {
        if (is_barrier_[target] || result_.of(target) == component) continue;
        result_.targets_.push_back(result_.of(target));
      }
    }
    result_.objects_.push_back(tally.objects);
    result_.bytes_.push_back(tally.bytes);
    result_.starts_.push_back(result_.targets_.size());
  }

  const HeapGraph& graph_;
  const std::vector<bool>& is_barrier_;
  Components& result_;
  Monitor& monitor_;
  // By object: in open_, counting from 1; 0 before it is entered. Its number once it is closed.
  FlatArray<uint32_t>& places_;
  BitSet is_closed_;
  std::vector<NodeId> open_;
  std::vector<Frame> frames_;
  uint32_t entered_ = 0;
};

Components::Components(const HeapGraph& graph, const DominatorTree& tree,
                       const std::vector<bool>& is_barrier, Monitor& monitor)
    : numbers_(graph.object_count()) {
  starts_.push_back(0);
  Search search(graph, is_barrier, *this, monitor);
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (tree.is_reachable(node)) search.start_at(node);
  }
  for (PackedColumn* column : {&objects_, &bytes_, &starts_}) column->seal();
  targets_.shrink_to(targets_.size());
}

}  // namespace biopsy
