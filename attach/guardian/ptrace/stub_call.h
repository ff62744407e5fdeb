#pragma once

#include <vector>

#include "target/target.h"

namespace biopsy::guardian {

// Writes the stub at `address`, has a stopped thread call `function` through it (or, without one,
// make a copy), and puts that thread back exactly as it was. Returns the call's result.
int64_t call_stub(const Thread& caller, Address address, Address function,
                  const std::vector<uint64_t>& arguments);

// The same from the very thread of a debugger that traces the process. The debugger takes no part
// and notices nothing: the thread ends in a stop like the one that it was in.
int64_t call_stub_behind_debugger(int pid, int thread, Address address, Address function,
                                  const std::vector<uint64_t>& arguments);

}  // namespace biopsy::guardian
