#pragma once

#include "heap/diff/diff_side.h"

namespace biopsy {

enum class Verdict : uint8_t {
  kOld,
  kNew,
  kNetNew,  // stands for one object of net growth; which of its like are the new ones is unknown
};

struct NewObjects {
  FlatArray<Verdict> verdicts;  // by the later dump's NodeId
  uint64_t doubtful = 0;        // traced objects taken for moved, which may be new instead
  uint64_t contradictions = 0;  // older than the earlier dump by their generation, yet not in it
};

// The objects of `after` that `before` lacks. Without `use_generations`, all are net counts.
NewObjects find_new_objects(const DiffSide& before, const DiffSide& after, bool use_generations);

}  // namespace biopsy
