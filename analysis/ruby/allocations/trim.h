#pragma once

#include "malloc/read_malloc.h"

namespace biopsy::ruby {

// Makes the call as a postponed job. Gives for how long that and our stops held the process.
Duration trim_malloc(Target& target, const native::TrimCall& trim, Monitor& monitor);

}  // namespace biopsy::ruby
