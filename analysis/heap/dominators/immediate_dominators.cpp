#include "heap/dominators/immediate_dominators.h"

#include <algorithm>

#include "heap/dominators/search_tree.h"

namespace biopsy {
namespace {

constexpr size_t kLookAhead = 32;

// The Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice"), with
// two changes. It works on the joins alone, which are a tenth of a usual heap. And the climb to the
// common ancestor uses jump pointers, since it is otherwise quadratic on a long list whose items
// have a second holder, such as an LRU cache.
class Solver {
 public:
  Solver(SearchTree tree, Monitor& monitor)
      : tree_(std::move(tree)), joins_(tree_.joins), monitor_(monitor) {}

  ImmediateDominators run() && {
    find_semidominators();
    climb();
    return {std::move(tree_.nodes), std::move(tree_.parents)};
  }

 private:
  struct Link {
    uint32_t ancestor;
    uint32_t least_semi;  // on the way up to that ancestor, not counting it
  };

  struct Jump {
    uint32_t to;
    uint32_t depth;
  };

  void check_now_and_then(uint32_t step) {
    if (step % 65536 == 0) monitor_.check();
  }

  // The back edges' sources, those of the last target first. Each count becomes an end in there.
  FlatArray<uint32_t> sort_back_edges() {
    const SearchTree::BackEdges edges = std::move(tree_.back_edges);
    const FlatArray<uint32_t>& targets = edges.targets;
    uint32_t start = 0;
    for (size_t target = joins_.size() - 1; target > 0; --target) {
      start += std::exchange(joins_[target].back_edges, start);
    }
    FlatArray<uint32_t> sources(targets.size() + kLookAhead);
    edges.sources.for_each([&](size_t edge, uint32_t source) {
      if (edge + 2 * kLookAhead < targets.size()) {
        prefetch(&joins_[targets[edge + 2 * kLookAhead]]);
        prefetch(&sources[joins_[targets[edge + kLookAhead]].back_edges]);
      }
      sources[joins_[targets[edge]].back_edges++] = source;
    });
    return sources;
  }

  void find_semidominators() {
    const FlatArray<uint32_t> sources = sort_back_edges();
    FlatArray<Link> links(joins_.size());
    size_t edge = 0;
    for (uint32_t target = joins_.size() - 1; target > 0; --target) {
      check_now_and_then(target);
      SearchTree::Join& join = joins_[target];
      uint32_t semi = join.semi;
      for (; edge < join.back_edges && semi != 0; ++edge) {
        __builtin_prefetch(&links[sources[edge + kLookAhead]]);
        semi = std::min(semi, least_semi_above(links, sources[edge], target));
      }
      edge = join.back_edges;
      join.semi = semi;
      links[target] = {join.above, semi};
    }
  }

  // Over `from` and those of its ancestors that come after `limit`. Halves the path as it goes.
  static uint32_t least_semi_above(FlatArray<Link>& links, uint32_t from, uint32_t limit) {
    uint32_t least = UINT32_MAX;
    while (from > limit) {
      Link& link = links[from];
      if (link.ancestor > limit) {
        const Link above = links[link.ancestor];
        link = {above.ancestor, std::min(link.least_semi, above.least_semi)};
      }
      least = std::min(least, link.least_semi);
      from = link.ancestor;
    }
    return least;
  }

  // Turns each join's parent, and the join above it, into those of the dominator tree.
  void climb() {
    FlatArray<Jump> jumps(joins_.size());
    for (uint32_t index = 1; index < joins_.size(); ++index) {
      check_now_and_then(index);
      SearchTree::Join& join = joins_[index];
      uint32_t last = index;  // the highest join after the semidominator
      while (joins_[joins_[last].above].number > join.semi) {
        const uint32_t jump = jumps[last].to;  // its own is still 0
        last = joins_[jump].number > join.semi ? jump : joins_[last].above;
      }
      // From there up to the next join, every object is dominated by its parent.
      tree_.parents[join.number] = std::min(tree_.parents[joins_[last].number], join.semi);
      join.above = joins_[last].above;

      // Jumps have the lengths of a skew-binary number's digits.
      const Jump parent = jumps[join.above];
      const Jump above = jumps[parent.to];
      const bool merge = parent.depth - above.depth == above.depth - jumps[above.to].depth;
      jumps[index] = {merge ? above.to : join.above, parent.depth + 1};
    }
  }

  SearchTree tree_;
  FlatArray<SearchTree::Join>& joins_;
  Monitor& monitor_;
};

}  // namespace

ImmediateDominators find_immediate_dominators(const HeapGraph& graph, std::span<const NodeId> roots,
                                              Monitor& monitor) {
  return Solver(search_depth_first(graph, roots, monitor), monitor).run();
}

}  // namespace biopsy
