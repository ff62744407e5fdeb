#pragma once

#include <vector>

#include "target/target.h"

namespace biopsy::guardian {

// Writes the stub at `address`, has a stopped thread call `function` through it (or, without one,
// make a copy), and puts that thread back exactly as it was. Returns the call's result.
int64_t call_stub(const Thread& thread, Address address, Address function,
                  const std::vector<uint64_t>& arguments);

}  // namespace biopsy::guardian
