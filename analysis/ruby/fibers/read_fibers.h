#pragma once

#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::ruby {

// Every thread and fiber, by reads alone.
FiberSnapshot read_fibers(Target& target, const FiberOptions& options, Monitor& monitor);

}  // namespace biopsy::ruby
