#pragma once

#include "malloc/read_malloc.h"

namespace biopsy::crystal {

// Makes the call on the main thread while that waits in its event loop. Gives the pause.
Duration trim_malloc(Target& target, const native::TrimCall& trim, Monitor& monitor);

}  // namespace biopsy::crystal
