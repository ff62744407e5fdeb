#pragma once

#include <span>

#include "crystal/fibers/context_switch.h"

namespace biopsy::crystal {

// What has to be known of each processor's code. That which names types is in types/code.
struct Machine {
  // As in context_switch.h.
  std::optional<StackTop> (*parked_top)(const Memory& stack, Address stack_top);
  ThreadTop (*running_top)(const Memory& code, const Memory& stack, const Registers& registers);

  // The offsets in `code`, which is loaded at `start`, of instructions that load one of
  // `addresses`.
  std::vector<size_t> (*find_loads)(std::string_view code, uint64_t start,
                                    std::span<const uint64_t> addresses);

  // Whether optimized `code` clears the word at `word`, and tests its bits for both gc and sched.
  bool (*treats_as_sections)(std::string_view code, Address start, Address word);
};

namespace x86_64 {
std::optional<StackTop> parked_top(const Memory& stack, Address stack_top);
ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers);
extern const Machine kMachine;
}  // namespace x86_64

namespace aarch64 {
std::optional<StackTop> parked_top(const Memory& stack, Address stack_top);
ThreadTop running_top(const Memory& code, const Memory& stack, const Registers& registers);
extern const Machine kMachine;
}  // namespace aarch64

inline const Machine& machine_of(Processor processor) {
  return processor == Processor::kAarch64 ? aarch64::kMachine : x86_64::kMachine;
}

}  // namespace biopsy::crystal
