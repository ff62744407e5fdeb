#include "target/target.h"

#include "target/copy.h"

namespace biopsy {

std::unique_ptr<Copy> Target::make_partial_copy(const Omission& /*omission*/,
                                                Monitor& /*monitor*/) {
  return nullptr;
}

}  // namespace biopsy
