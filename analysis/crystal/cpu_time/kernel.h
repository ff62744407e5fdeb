#pragma once

#include "target/kernel_threads.h"
#include "target/target.h"

namespace biopsy::crystal {

// Throws for a target that is not a live process.
inline const KernelThreads& kernel_threads_of(const Target& target) {
  const auto* kernel = dynamic_cast<const KernelThreads*>(&target);
  if (kernel != nullptr && target.is_live()) return *kernel;
  throw Error(target.name() + " does not run, so it cannot be sampled.",
              "Name a process with -p PID.");
}

}  // namespace biopsy::crystal
