#pragma once

#include <cstdint>
#include <string>

namespace biopsy::test {

// What a process has, as /proc tells it.
struct Belongings {
  explicit Belongings(int pid);

  // Its threads with their signal masks, its handlers, children, descriptors and tracer, and
  // whether it is suspended.
  std::string description;

  // Of all its mappings, but for the heap that malloc grows and the stack.
  uint64_t blocked_by_any = 0;  // a mask of signals
  uint64_t mapped_bytes = 0;
};

}  // namespace biopsy::test
