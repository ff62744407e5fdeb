#pragma once

#include "fibers/snapshot.h"
#include "ruby/fibers/sample.h"
#include "target/symbols/modules.h"

namespace biopsy::ruby {

struct StackParts {
  const SampledFiber& fiber;
  const Stack& ruby;
  const std::vector<size_t>& indexes;  // of each of those frames among the fiber's
  const Stack& native;                 // of the fiber's thread
};

// A fiber's C and Ruby frames in the order in which they called each other. Outside the innermost
// Ruby frame, those of the interpreter itself are left out unless `whole` is set. For memory that
// stands still.
Stack mix_stacks(const Objects& objects, const Module& interpreter, const StackParts& parts,
                 bool whole);

// How many of the C frames lie inside the innermost Ruby frame.
size_t count_inner_frames(const Objects& objects, const Module& interpreter,
                          const StackParts& parts);

}  // namespace biopsy::ruby
