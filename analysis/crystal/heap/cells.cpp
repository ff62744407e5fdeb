#include "crystal/heap/cells.h"

namespace biopsy::crystal {

Cells::Cells(const gc::Blocks& blocks) : blocks_(blocks) {
  uint64_t count = 0;
  for (const gc::Block& block : blocks.all()) {
    first_cells_.push_back(count);
    count += block.slots();
  }
  if (count >= kNoCell) {
    throw Error("the heap has more than 4 billion slots, which is past biopsy's limit.");
  }
  first_cells_.push_back(count);
  cells_.grow_to(count + 1);
}

}  // namespace biopsy::crystal
