#pragma once

#include <functional>
#include <unordered_map>

#include "crystal/cpu_time/fiber_identity.h"
#include "crystal/profiler/stack_reader.h"

namespace biopsy::crystal {

// The stacks of the fibers that no thread is on, read with no stop and unwound only as they move.
class ParkedStacks {
 public:
  using OnFiber = std::function<void(const FiberIdentity&, StackId)>;

  ParkedStacks(const Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  // Returns how many stacks moved while they were read, and were left out.
  uint64_t look(StackReader& reader, const OnFiber& on_fiber);

 private:
  struct Known {
    uint64_t digest = 0;  // of the live part of the stack
    StackId stack = kEmptyStack;
  };

  const Memory& memory_;
  Layout layout_;
  std::unordered_map<Address, Known> known_;  // by fiber
};

}  // namespace biopsy::crystal
