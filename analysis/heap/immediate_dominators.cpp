#include "heap/immediate_dominators.h"

#include <algorithm>

namespace biopsy {
namespace {

// The Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice"), with
// two changes. Only edges to an earlier object are stored backwards, since the search settles the
// others as it meets them. And the climb to the common ancestor uses jump pointers, since it is
// otherwise quadratic on a long list whose items have a second holder, such as an LRU cache.
class DominatorSearch {
 public:
  DominatorSearch(const HeapGraph& graph, Monitor& monitor)
      : graph_(graph),
        monitor_(monitor),
        nodes_(size_t{graph.object_count()} + 1),
        parents_(nodes_.size()),
        semis_(nodes_.size()),
        links_(nodes_.size()) {}

  ImmediateDominators run(std::span<const NodeId> roots) && {
    search(roots);
    find_semidominators();
    back_edges_.release();
    climb();
    nodes_.truncate(count_);
    parents_.truncate(count_);
    return {std::move(nodes_), std::move(parents_)};
  }

 private:
  struct BackEdge {
    uint32_t source;
    uint32_t next;  // of the same target; 0 ends the list
  };

  // Two words for each object, which every phase puts to its own use.
  union Link {
    struct {
      uint32_t next_reference;
      uint32_t first_back_edge;
    } searching;
    struct {
      uint32_t ancestor;
      uint32_t least_semi;  // on the way up to that ancestor, not counting it
    } forest;
    struct {
      uint32_t jump;
      uint32_t depth;
    } tree;
  };

  void check_now_and_then(uint32_t step) {
    if (step % 65536 == 0) monitor_.check();
  }

  void search(std::span<const NodeId> roots) {
    FlatArray<uint32_t> numbers(graph_.object_count());
    back_edges_.push_back({});
    nodes_[0] = kNoNode;
    for (uint32_t current = 0;;) {
      const std::span<const NodeId> targets =
          current == 0 ? roots : graph_.references(nodes_[current]);
      size_t next = links_[current].searching.next_reference;
      for (; next < targets.size() && numbers[targets[next]] != 0; ++next) {
        note_edge(current, numbers[targets[next]]);
      }
      if (next == targets.size()) {
        if (current == 0) return;
        current = parents_[current];
        continue;
      }
      links_[current].searching.next_reference = next + 1;
      numbers[targets[next]] = count_;
      nodes_[count_] = targets[next];
      parents_[count_] = semis_[count_] = current;
      current = count_++;
      check_now_and_then(current);
    }
  }

  void note_edge(uint32_t source, uint32_t target) {
    if (source < target) {
      semis_[target] = std::min(semis_[target], source);
    } else if (source > target) {
      uint32_t& first = links_[target].searching.first_back_edge;
      back_edges_.push_back({source, first});
      first = back_edges_.size() - 1;
    }
  }

  void find_semidominators() {
    for (uint32_t target = count_ - 1; target > 0; --target) {
      check_now_and_then(target);
      uint32_t semi = semis_[target];
      uint32_t edge = links_[target].searching.first_back_edge;
      for (; edge != 0 && semi != 0; edge = back_edges_[edge].next) {
        semi = std::min(semi, least_semi_above(back_edges_[edge].source, target));
      }
      semis_[target] = semi;
      links_[target].forest = {parents_[target], semi};
    }
  }

  // Over `from` and those of its ancestors that come after `limit`. Halves the path as it goes.
  uint32_t least_semi_above(uint32_t from, uint32_t limit) {
    uint32_t least = UINT32_MAX;
    while (from > limit) {
      auto& link = links_[from].forest;
      if (link.ancestor > limit) {
        const auto above = links_[link.ancestor].forest;
        link = {above.ancestor, std::min(link.least_semi, above.least_semi)};
      }
      least = std::min(least, link.least_semi);
      from = link.ancestor;
    }
    return least;
  }

  // Turns each parent in the search into the parent in the dominator tree.
  void climb() {
    links_[0].tree = {0, 0};
    for (uint32_t number = 1; number < count_; ++number) {
      check_now_and_then(number);
      uint32_t dominator = parents_[number];
      while (dominator > semis_[number]) {
        const uint32_t jump = links_[dominator].tree.jump;
        dominator = jump > semis_[number] ? jump : parents_[dominator];
      }
      parents_[number] = dominator;

      // Jumps have the lengths of a skew-binary number's digits.
      const auto parent = links_[dominator].tree;
      const auto above = links_[parent.jump].tree;
      const bool merge = parent.depth - above.depth == above.depth - links_[above.jump].tree.depth;
      links_[number].tree = {merge ? above.jump : dominator, parent.depth + 1};
    }
  }

  const HeapGraph& graph_;
  Monitor& monitor_;
  uint32_t count_ = 1;
  FlatArray<NodeId> nodes_;
  FlatArray<uint32_t> parents_;
  FlatArray<uint32_t> semis_;
  FlatArray<Link> links_;
  FlatArray<BackEdge> back_edges_;
};

}  // namespace

ImmediateDominators find_immediate_dominators(const HeapGraph& graph, std::span<const NodeId> roots,
                                              Monitor& monitor) {
  return DominatorSearch(graph, monitor).run(roots);
}

}  // namespace biopsy
