#pragma once

#include <functional>

#include "target/safeguards.h"

namespace biopsy::guardian {

// Stops a process, calls `hand_over`, which makes a dead child its zombie, and has it reap that
// child and drop the SIGCHLD. `child` is a pid in the process's own namespace.
void reap_quietly(int pid, int child, const Safeguards& safeguards,
                  const std::function<void()>& hand_over);

}  // namespace biopsy::guardian
