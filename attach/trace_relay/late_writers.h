#pragma once

#include <map>
#include <vector>

#include "target/target.h"

namespace biopsy::tracing {

// A thread may have fetched a descriptor's number and not yet written to it. Were it closed then,
// the line could land in whatever is opened next. Make this once the number can no longer be
// fetched.
class LateWriters {
 public:
  LateWriters(int pid, int descriptor);

  // Whether none of the stopped threads can be one.
  bool are_gone(const std::vector<Thread>& threads, const Memory& memory) const;

 private:
  bool may_be_one(const Thread& thread, const Memory& memory) const;

  uint32_t descriptor_;
  std::map<int, Duration> time_run_;  // by thread
};

}  // namespace biopsy::tracing
