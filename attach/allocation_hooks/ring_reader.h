#pragma once

#include <random>
#include <unordered_map>

#include "attach/allocation_hooks/pacer.h"
#include "attach/allocation_hooks/stacks.h"
#include "target/allocation_hooks.h"

namespace biopsy::agent {

// The consumer of the agent's records, and the holder of its lease.
class RingReader {
 public:
  // Starts the agent. `is_inner_call` tells the stack of an allocator that another has called.
  RingReader(Shared& shared, bool every, Stacks stacks,
             std::function<bool(const Backtrace&)> is_inner_call);

  void drain(AllocationHooks::Listener& listener);
  void stop_sampling();

  // As AllocationHooks::follow_in(). `state` is where the agent's AgentState lies.
  void follow_in(Copy& copy, Address state, const std::function<void()>& work,
                 AllocationHooks::Listener& listener);

  // Leaves the agent inert. What it has written can still be drained.
  void stop();

 private:
  void pass_on(std::span<const uint64_t> words, AllocationHooks::Listener& listener);
  void unwatch(Address object);
  void renew_lease();

  Shared& shared_;
  Mode mode_;
  bool sampling_ = true;
  Stacks stacks_;
  std::function<bool(const Backtrace&)> is_inner_call_;
  Pacer pacer_{Clock::now()};
  std::mt19937_64 salts_{std::random_device()()};
  uint64_t consumed_ = 0;
  std::unordered_map<Address, uint64_t> watched_;  // with the place of its sample in the ring
};

}  // namespace biopsy::agent
