#pragma once

#include <string>
#include <vector>

#include "heap/dominator_tree.h"

namespace biopsy {

struct TypeTallies {
  Tally live;
  // What the type's objects retain. An object under several of them counts once, so no type
  // retains more than the heap holds.
  Tally retained;
  Tally unreachable;
};

// Indexed by TypeId.
std::vector<TypeTallies> tally_types(const HeapGraph& graph, const DominatorTree& tree);

struct TypeRow {
  std::string type;
  Tally tally;
};

struct Retainer {
  Address address;
  std::string type;
  std::string label;
  Tally retained;
};

// What holds the memory. Lists are largest first, and whole except for `top_retainers`.
struct HeapSummary {
  Tally reachable;
  Tally unreachable;
  bool roots_are_inferred = false;
  std::vector<TypeRow> by_type;
  std::vector<TypeRow> retained_by_type;
  std::vector<TypeRow> unreachable_by_type;
  std::vector<Retainer> top_retainers;
};

HeapSummary summarize(const HeapGraph& graph, const DominatorTree& tree, size_t most_retainers);

}  // namespace biopsy
