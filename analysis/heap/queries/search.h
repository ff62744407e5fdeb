#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/dominators/dominator_tree.h"

namespace biopsy {

// An object matches if it meets every condition that is set.
struct ObjectQuery {
  std::vector<std::string> types;  // any of them
  std::optional<uint64_t> generation;
  std::optional<std::string> file;  // whole parts of the path: "user.rb", "app/models"
  std::optional<uint64_t> line;
  std::optional<std::string> content;  // part of a string
  std::optional<std::string> name;     // of a class or an internal object
  uint64_t least_bytes = 0;
  uint64_t least_retained_bytes = 0;

  bool asks_for_origin() const { return generation || file || line; }
};

struct Matches {
  std::vector<NodeId> objects;

  // What meets the other conditions, but may or may not meet one more:
  std::vector<NodeId> cut_strings;  // no match in the part that the graph has; in ascending order
  uint64_t strings_without_content = 0;
  uint64_t untraced_objects = 0;
};

Matches search(const HeapGraph& graph, const DominatorTree& tree, const ObjectQuery& query,
               Monitor& monitor);

// Sorts so that the first `count` retain the most; the rest are left in no special order.
void put_largest_first(std::vector<NodeId>& objects, size_t count, const HeapGraph& graph,
                       const DominatorTree& tree);

}  // namespace biopsy
