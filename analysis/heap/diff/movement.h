#pragma once

#include "heap/graph/origin.h"

namespace biopsy {

// Whether an object keeps its address for life.
enum class Movement : bool { kMayMove, kNeverMoves };

inline Movement movement_of(const HeapOrigin& origin) {
  return origin.collector.moves_objects ? Movement::kMayMove : Movement::kNeverMoves;
}

}  // namespace biopsy
