// The agent for a collector: what runs in the target after each allocation.

#include "../recorder.h"

namespace biopsy::agent {

// A hook jumps here with its caller's return address on top of `stack`.
extern "C" [[gnu::section(".text.entry")]] uint64_t allocated(uint64_t object, uint64_t bytes,
                                                              const uint64_t* stack,
                                                              uint64_t frame_pointer,
                                                              AgentState& state) {
  Shared* shared = load(state.shared);
  if (shared == nullptr || object == 0) return object;
  if (const uint64_t interval = draw(*shared, stack, bytes); interval != kNever) [[unlikely]] {
    report_sample(state, {object, bytes, interval, stack, frame_pointer, {}});
  } else if (load(shared->watchers_of(object)) != 0) [[unlikely]] {
    report_address(state, object);
  }
  return object;
}

}  // namespace biopsy::agent
