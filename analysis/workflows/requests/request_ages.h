#pragma once

#include <map>

#include "fibers/snapshot.h"
#include "target/target.h"

namespace biopsy {

// Completes the requests of one process's snapshots with what the kernel knows of them.
class RequestAges {
 public:
  // Also puts the oldest first.
  void complete(FiberSnapshot& snapshot, const Target& target);

 private:
  // By fiber and identity. A request is at least as old as the time for which we have seen it.
  std::map<std::pair<Address, uint64_t>, Clock::time_point> first_seen_;
};

}  // namespace biopsy
