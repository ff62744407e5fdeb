#pragma once

#include "base/monitor.h"
#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy::crystal {

// Whether the executable was written in Crystal. Needs no symbols, and does not stop the target.
bool recognizes(const Target& target);

FiberSnapshot read_fibers(Target& target, const FiberOptions& options, Monitor& monitor);

// Where a parked fiber of a stopped target carries on: the registers that a call preserves, the
// stack pointer and the return address. All others are zero. Throws for any other fiber.
Registers saved_registers(const Target& target, Address fiber_id);

}  // namespace biopsy::crystal
