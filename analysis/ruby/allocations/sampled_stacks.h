#pragma once

#include "ruby/profiler/stack_reader.h"
#include "target/allocation_hooks.h"

namespace biopsy::ruby {

// Where the agent finds a thread's stack. Nothing if this build keeps that in an unknown place.
std::optional<InterpreterLayout> find_interpreter_layout(Target& target, const VmRoots& roots);

// Names the stacks that the agent has copied.
class SampledStacks : private Memory {
 public:
  SampledStacks(const Target& target, const Interpreter& ruby, const VmRoots& roots,
                Profile& profile);

  // Nothing if it was too deep to be copied, or makes no sense.
  std::optional<StackId> read(const AllocationHooks::InterpreterStack& stack);

 private:
  // The target, but with that stack and its context as they were.
  size_t read_some(Address address, std::span<std::byte> into) const override;

  const Target& target_;
  const Layout& at_;
  AllocationHooks::InterpreterStack stack_;
  StackReader reader_;
  std::unordered_map<Address, StackReader::Trail> trails_;
};

}  // namespace biopsy::ruby
