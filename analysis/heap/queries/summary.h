#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/dominators/dominator_tree.h"

namespace biopsy {

struct TypeTallies {
  Tally live;
  // What the type's objects retain. An object under several of them counts once, so no type
  // retains more than the heap holds.
  Tally retained;
  Tally unreachable;
};

// Indexed by TypeId. With `top`, only what that object retains counts as live.
std::vector<TypeTallies> tally_types(const HeapGraph& graph, const DominatorTree& tree,
                                     NodeId top = kNoNode);

struct NamedTallies {
  std::string type;
  TypeTallies tallies;
  TypeId id = 0;
  std::optional<Tally> reaches;  // from reach_of_types(), where that was asked for
};

// The types that have objects, by their live size, largest first.
std::vector<NamedTallies> list_types(const HeapGraph& graph, const DominatorTree& tree);

struct TypeRow {
  std::string type;
  Tally tally;
};

struct Retainer {
  Address address;
  std::string type;
  std::string label;
  Tally retained;
  NodeId node = kNoNode;
};

// The one object that a summary is about.
struct SummaryRoot {
  Retainer object;
  bool is_reachable = true;
  Tally shared;  // what it reaches but does not retain
  std::vector<TypeRow> shared_by_type;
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
  std::optional<SummaryRoot> root;
};

// With `top`, which `tree` must reach, all but the unreachable figures are of what it retains.
HeapSummary summarize(const HeapGraph& graph, const DominatorTree& tree, size_t most_retainers,
                      NodeId top = kNoNode);

}  // namespace biopsy
