#pragma once

#include "target/target.h"

namespace biopsy {

// For when something is not recognized. Throws if the target is a core that lacks a library, since
// that is then the likely cause.
void blame_missing_libraries(const Target& target);

}  // namespace biopsy
