#pragma once

#include "base/monitor.h"
#include "fibers/snapshot.h"
#include "target/runtime_build.h"
#include "target/target.h"

namespace biopsy::crystal {

// Whether the executable was written in Crystal. Needs no symbols, and does not stop the target.
bool recognizes(const Target& target);

// A Crystal executable does not record its compiler's version.
inline RuntimeBuild identify(const Target& target) {
  return {.code = target.entry_point()};
}

FiberSnapshot read_fibers(Target& target, const FiberOptions& options, Monitor& monitor);

}  // namespace biopsy::crystal
