#pragma once

#include "runtime/runtime.h"

namespace biopsy {

// The one place that names the runtimes.
Runtimes known_runtimes();

}  // namespace biopsy
