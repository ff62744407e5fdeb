#pragma once

#include <cstdint>
#include <unordered_set>

#include "heap/diff/movement.h"
#include "heap/graph/graph.h"

namespace biopsy {

// The objects by which a process is known again in another dump, since some of them last and stay
// in place: its classes, or where nothing moves, what its roots hold. A fork inherits them.
class Landmarks {
 public:
  Landmarks() = default;
  Landmarks(const HeapGraph& graph, Movement movement);

  // False where either dump has too few to tell.
  bool are_of_another_process(const Landmarks& other) const;

 private:
  std::unordered_set<uint64_t> marks_;
};

}  // namespace biopsy
