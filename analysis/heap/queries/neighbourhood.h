#pragma once

#include <vector>

#include "heap/queries/root_path.h"

namespace biopsy {

// A part of a heap that is small enough to draw.
struct Neighbourhood {
  struct Member {
    NodeId node;
    // Neighbours that are not members.
    uint64_t more_referrers = 0;
    uint64_t more_references = 0;
  };

  struct Reference {
    NodeId from;
    NodeId to;
    EdgeNote note;
    bool on_path = false;
  };

  struct Root {
    const RootSet* set;
    NodeId to;
    bool on_path = false;
  };

  std::vector<Member> members;  // the centre first
  std::vector<Reference> references;
  std::vector<Root> roots;
};

// The centre, its chain to a root, and what leads to it or from it in at most `depth` steps. Nearer
// objects go first, then those that retain more. An object's reference to its own class is not
// followed, since every object has one.
Neighbourhood find_neighbourhood(Heap& heap, NodeId centre, size_t depth, size_t most_objects,
                                 Monitor& monitor);

}  // namespace biopsy
