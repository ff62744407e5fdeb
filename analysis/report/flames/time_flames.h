#pragma once

#include "profile/queries/diff.h"
#include "report/flames/flame_graph.h"

namespace biopsy {

// A box for each function, coloured by its package.
FlameGraph flames_of(const Recording& recording, bool inverted);

// The shape of `after`, red where a stack has grown and blue where it has shrunk.
FlameGraph flames_of_change(const Recording& before, const Recording& after,
                            const ProfileDiff& diff, Comparison comparison, bool inverted);

}  // namespace biopsy
