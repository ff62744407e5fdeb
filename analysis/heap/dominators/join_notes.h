#pragma once

#include <span>
#include <vector>

#include "heap/columns/bit_set.h"
#include "heap/dominators/search_tree.h"

namespace biopsy {

// The search met a reference to a join.
struct Arrival {
  NodeId target;
  uint32_t number;  // that the target gets; 0 if it has one already
  uint32_t source;  // by number, like the next
  uint32_t fork;    // the highest that the search went back up to since the last arrival
};

// Fills in a search tree's joins and back edges. That is mostly waiting for memory, so it is done
// for many arrivals at once, and beside the search.
class JoinNotes {
 public:
  JoinNotes(BitSet joins, std::span<const NodeId> roots);

  // In the order of the search.
  void add(std::span<const Arrival> arrivals);

  // Joins that turned out to have no dominator, so that more arrivals at them tell nothing.
  std::vector<NodeId> take_settled() { return std::exchange(settled_, {}); }

  void finish(SearchTree& tree) &&;

 private:
  static constexpr uint32_t kRoot = UINT32_MAX;

  struct Note {
    uint32_t join;
    uint32_t last_source;  // of a back edge to it; or kRoot
    uint32_t semi_depth;   // in path_
  };

  // An ancestor of the last arrival: a join, or a fork between two arrivals.
  struct Step {
    uint32_t number;
    uint32_t join;  // the nearest, which may be itself
  };

  void move_to(const Arrival& arrival);
  void add_join(const Arrival& arrival, Note& note);
  void add_edge(const Arrival& arrival, Note& note);

  BitSet is_join_;
  FlatArray<Note> notes_;  // by rank in is_join_
  FlatArray<SearchTree::Join> joins_;
  uint32_t join_count_ = 1;
  SearchTree::BackEdges back_edges_;
  std::vector<Step> path_{{0, 0}};
  std::vector<NodeId> settled_;
};

}  // namespace biopsy
