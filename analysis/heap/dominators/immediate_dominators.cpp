#include "heap/dominators/immediate_dominators.h"

#include <algorithm>

namespace biopsy {
namespace {

constexpr size_t kLookAhead = 16;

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
    climb();
    nodes_.truncate(count_);
    parents_.truncate(count_);
    return {std::move(nodes_), std::move(parents_)};
  }

 private:
  struct BackEdge {
    uint32_t source;
    uint32_t target;
  };

  // Two words for each object, which every phase puts to its own use.
  union Link {
    struct {
      uint32_t next_reference;
      uint32_t back_edges_end;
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
    nodes_[0] = kNoNode;
    // The search waits on memory far more than it computes, so it asks early for what is next.
    const auto prefetch = [&](NodeId node) {
      __builtin_prefetch(&numbers[node]);
      graph_.prefetch_place_of_references(node);
    };
    std::span<const NodeId> targets = roots;
    size_t next = 0;
    for (uint32_t current = 0;;) {
      if (next == targets.size()) {
        if (current == 0) return;
        current = parents_[current];
        targets = current == 0 ? roots : graph_.references(nodes_[current]);
        next = links_[current].searching.next_reference;
        continue;
      }
      const NodeId target = targets[next++];
      if (next + kLookAhead <= targets.size()) prefetch(targets[next + kLookAhead - 1]);
      if (numbers[target] != 0) {
        note_edge(current, numbers[target]);
        continue;
      }
      const std::span<const NodeId> below = graph_.references(target);
      for (const NodeId node : below.first(std::min(below.size(), kLookAhead))) prefetch(node);
      for (size_t i = next; i < std::min(next + 2, targets.size()); ++i) {
        __builtin_prefetch(graph_.references(targets[i]).data());
      }
      links_[current].searching.next_reference = next;
      numbers[target] = count_;
      nodes_[count_] = target;
      parents_[count_] = semis_[count_] = current;
      current = count_++;
      targets = below;
      next = 0;
      check_now_and_then(current);
    }
  }

  void note_edge(uint32_t source, uint32_t target) {
    if (source < target) {
      semis_[target] = std::min(semis_[target], source);
    } else if (source > target) {
      back_edges_.push_back({source, target});
    }
  }

  // The back edges' sources, those of the last target first.
  FlatArray<uint32_t> sort_back_edges() {
    constexpr size_t kAhead = 2 * kLookAhead;
    const size_t count = back_edges_.size();
    back_edges_.grow_to(count + 2 * kAhead);
    const auto end_for = [&](size_t edge) -> uint32_t& {
      return links_[back_edges_[edge].target].searching.back_edges_end;
    };
    for (size_t edge = 0; edge < count; ++edge) {
      __builtin_prefetch(&end_for(edge + 2 * kAhead));
      ++end_for(edge);
    }
    uint32_t start = 0;
    for (uint32_t target = count_ - 1; target > 0; --target) {
      start += std::exchange(links_[target].searching.back_edges_end, start);
    }
    FlatArray<uint32_t> sources(count + 2 * kLookAhead);
    for (size_t edge = 0; edge < count; ++edge) {
      __builtin_prefetch(&end_for(edge + 2 * kAhead));
      __builtin_prefetch(&sources[end_for(edge + kAhead)]);
      sources[end_for(edge)++] = back_edges_[edge].source;
    }
    back_edges_.release();
    return sources;
  }

  void find_semidominators() {
    const FlatArray<uint32_t> sources = sort_back_edges();
    size_t edge = 0;
    for (uint32_t target = count_ - 1; target > 0; --target) {
      check_now_and_then(target);
      uint32_t semi = semis_[target];
      for (const size_t end = links_[target].searching.back_edges_end; edge < end; ++edge) {
        __builtin_prefetch(&links_[sources[edge + 2 * kLookAhead]]);
        if (semi != 0) semi = std::min(semi, least_semi_above(sources[edge], target));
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
