#pragma once

#include <functional>

#include "fibers/snapshot.h"
#include "target/crash/death.h"

namespace biopsy {

// What is at an instruction, innermost first, as for C.
std::vector<Frame> native_frames_at(const Modules& modules, Address instruction);

// A dead thread's frames from the fault outwards. Each has its instruction as its address.
Stack stack_at_death(const Target& target, const Modules& modules, const Death& death,
                     const std::function<std::vector<Frame>(Address)>& frames_at = {},
                     Address stack_end = Address(UINT64_MAX));

// For a target that has a Death. `stack` also becomes that of the fiber which the thread was on.
void add_crash(const Target& target, Stack stack, FiberSnapshot& snapshot);

}  // namespace biopsy
