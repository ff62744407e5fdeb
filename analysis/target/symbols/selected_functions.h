#pragma once

#include <string>

#include "target/symbols/modules.h"

namespace biopsy {

// The C library has strlen and its kin in many variants, of which the loader selects one for the
// processor. Stripped, they have no names. Gives the name for which the one at `instruction` was
// selected, or nothing.
std::string name_of_selected_function(const Memory& memory, const Module& module,
                                      Address instruction);

}  // namespace biopsy
