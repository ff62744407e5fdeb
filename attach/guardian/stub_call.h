#pragma once

#include "attach/guardian/stopped_process.h"

namespace biopsy::guardian {

// Writes the stub at `address`, has one thread of the process call it, and puts that thread back
// exactly as it was. Returns the stub's result.
int64_t call_stub(const StoppedProcess& process, const std::vector<Thread>& threads,
                  Address address, int tracer);

}  // namespace biopsy::guardian
