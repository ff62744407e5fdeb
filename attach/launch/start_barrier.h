#pragma once

#include <string>

#include "base/address.h"

namespace biopsy {

// The code at which a new program waits, after its loader has run and before its entry point.
struct StartBarrier {
  // The program waits for the end of the one, and its holder for the end of the other.
  static constexpr int kDescriptor = 3;
  static constexpr int kLeaseDescriptor = 4;

  Address address;
  std::string code;
};

// Takes a child that we trace and that has stopped after its exec. Leaves it untraced, on its way
// to the barrier, with no signal blocked.
StartBarrier install_barrier(int pid);

}  // namespace biopsy
