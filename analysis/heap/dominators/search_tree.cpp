#include "heap/dominators/search_tree.h"

#include <algorithm>
#include <array>

#include "base/worker.h"
#include "heap/dominators/join_notes.h"

namespace biopsy {
namespace {

constexpr size_t kArrivalsAtOnce = 1 << 15;

// For each 32 objects, a bit for those that are targets, and above them one for those that repeat.
FlatArray<uint64_t> count_to_two(std::span<const NodeId> targets, size_t words) {
  FlatArray<uint64_t> all(words);
  for (const NodeId target : targets) {
    const uint64_t once = uint64_t{1} << target % 32;
    uint64_t& met = all[target / 32];
    met |= once | (met & once) << 32;
  }
  return all;
}

BitSet find_joins(const HeapGraph& graph, std::span<const NodeId> roots) {
  BitSet joins(graph.object_count());
  const std::span<uint32_t> words = joins.words();
  const std::span<const NodeId> edges = graph.all_references();
  FlatArray<uint64_t> a;
  FlatArray<uint64_t> b;
  run_together([&] { a = count_to_two(edges.first(edges.size() / 2), words.size()); },
               [&] { b = count_to_two(edges.subspan(edges.size() / 2), words.size()); });
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = (a[i] | b[i]) >> 32 | (a[i] & b[i]);
  }
  for (const NodeId root : roots) joins.insert(root);
  return joins;
}

class Search {
 public:
  Search(const HeapGraph& graph, std::span<const NodeId> roots, BitSet& joins, SearchTree& tree)
      : graph_(graph), roots_(roots), tree_(tree), states_(graph.object_count() / 32 + 1) {
    for (size_t i = 0; i < states_.size(); ++i) states_[i].is_join = joins.words()[i];
    tree_.nodes.grow_to(size_t{graph.object_count()} + 1);
    tree_.parents.grow_to(tree_.nodes.size());
    tree_.nodes[0] = kNoNode;
  }

  bool is_done() const { return roots_.empty() && stack_depth_ == 0; }
  uint32_t count() const { return count_; }

  void settle(NodeId node) { states_[node / 32].is_settled |= uint32_t{1} << node % 32; }

  // Goes on until `room` is full, or for some milliseconds. Returns the part that it filled.
  [[gnu::flatten]] std::span<Arrival> go_on(std::span<Arrival> room) {
    const NodeId* const edges = graph_.all_references().data();
    Arrival* arrival = room.data();
    Frame current = current_;
    size_t depth = stack_depth_;
    uint32_t count = count_;
    uint32_t fork = fork_;
    State* const states = states_.begin();
    NodeId* const nodes = tree_.nodes.begin();
    uint32_t* const parents = tree_.parents.begin();
    for (size_t steps = 16 * room.size(); steps > 0 && arrival != room.data() + room.size();
         --steps) {
      while (depth > 0 && !skip_settled(edges, states, current)) {
        current = stack_[--depth];
        fork = std::min(fork, current.number);
      }
      if (depth == 0 && roots_.empty()) break;
      const NodeId target = depth > 0 ? edges[current.next++] : take_root();

      State& state = states[target / 32];
      if (const uint32_t bit = uint32_t{1} << target % 32; (state.is_join & bit) != 0) {
        const bool is_new = (state.is_reached & bit) == 0;
        *arrival++ = {target, is_new ? count : 0, current.number, fork};
        fork = is_new ? count : current.number;
        if (!is_new) continue;
        state.is_reached |= bit;
      }
      if (const NodeId area = target / kArea;
          std::exchange(recent_areas_[area % kRecentAreas], area) != area) {
        look_around(target, current);
      }
      nodes[count] = target;
      parents[count] = current.number;
      const auto [first, end] = graph_.place_of_references(target);
      Frame below{count++, first, end};
      if (!skip_settled(edges, states, below)) {
        fork = std::min(fork, current.number);
        continue;
      }
      if (depth == stack_.size()) stack_.grow_to(depth + 1);
      stack_[depth++] = std::exchange(current, below);
    }
    std::tie(current_, stack_depth_, count_, fork_) = std::tie(current, depth, count, fork);
    return {room.data(), arrival};
  }

 private:
  static constexpr NodeId kArea = 128;  // objects
  static constexpr size_t kRecentAreas = 64;

  // Of 32 objects. Only a join can be reached twice.
  struct State {
    uint32_t is_join;
    uint32_t is_reached;
    uint32_t is_settled;
  };

  // An object on the way from the roots to the current one.
  struct Frame {
    uint32_t number;
    uint32_t next;  // in all_references()
    uint32_t end;
  };

  NodeId take_root() { return std::exchange(roots_, roots_.subspan(1)).front(); }

  // Whether it has a reference left.
  static bool skip_settled(const NodeId* edges, const State* states, Frame& frame) {
    for (; frame.next != frame.end; ++frame.next) {
      const NodeId target = edges[frame.next];
      if ((states[target / 32].is_settled >> target % 32 & 1) == 0) return true;
    }
    return false;
  }

  // A jump to another area means waiting for memory, so the same wait is used for its neighbours,
  // which are likely its parts, and for the objects that come after it.
  [[gnu::noinline, gnu::flatten]] void look_around(NodeId target, Frame holder) const {
    constexpr uint32_t kLookAhead = 4;
    const std::span<const NodeId> edges = graph_.all_references();
    const auto later = edges.subspan(holder.next, std::min(holder.end - holder.next, kLookAhead));
    const auto fetch_references = [&](NodeId node) {
      const auto place = reinterpret_cast<uintptr_t>(edges.data() + graph_.first_reference(node));
#pragma GCC unroll 5
      for (uintptr_t line = 0; line < 5; ++line) {
        prefetch(reinterpret_cast<const void*>(place + 64 * line - 192));
      }
    };
    for (const NodeId node : later) {
      graph_.prefetch_place_of_references(node);
      prefetch(&states_[node / 32]);
    }
    fetch_references(target);
    if (!later.empty()) fetch_references(later.front());
  }

  const HeapGraph& graph_;
  std::span<const NodeId> roots_;  // that are left
  SearchTree& tree_;
  FlatArray<State> states_;
  FlatArray<Frame> stack_;
  std::array<NodeId, kRecentAreas> recent_areas_{};
  Frame current_{};
  size_t stack_depth_ = 0;
  uint32_t count_ = 1;
  uint32_t fork_ = 0;
};

}  // namespace

SearchTree search_depth_first(const HeapGraph& graph, std::span<const NodeId> roots,
                              Monitor& monitor) {
  SearchTree tree;
  BitSet joins = find_joins(graph, roots);
  Search search(graph, roots, joins, tree);
  JoinNotes notes(std::move(joins), roots);

  FlatArray<Arrival> filling(std::min(kArrivalsAtOnce, graph.edge_count() + roots.size()));
  FlatArray<Arrival> filled(filling.size());
  std::span<Arrival> arrivals = search.go_on(filling);
  while (!search.is_done()) {
    monitor.check();
    std::swap(filling, filled);
    const std::span<const Arrival> earlier = arrivals;
    run_together([&] { arrivals = search.go_on(filling); }, [&] { notes.add(earlier); });
    for (const NodeId node : notes.take_settled()) search.settle(node);
  }
  monitor.check();
  notes.add(arrivals);
  tree.nodes.shrink_to(search.count());
  tree.parents.shrink_to(search.count());
  std::move(notes).finish(tree);
  return tree;
}

}  // namespace biopsy
