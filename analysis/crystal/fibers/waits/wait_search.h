#pragma once

#include <span>

#include "crystal/fibers/fiber_sample.h"

namespace biopsy::crystal {

// Fills in the evidence of `wanted`, which are among `sample`'s fibers, from the words on their
// stacks and what those point at. It needs no frame names, which optimized code lacks.
void find_evidence(const Memory& heap, const Layout& layout, const FiberSample& sample,
                   std::span<SampledFiber* const> wanted);

}  // namespace biopsy::crystal
