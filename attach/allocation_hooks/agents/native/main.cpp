// The agent for malloc and mmap: what runs in the target around each such call.

#include <sys/mman.h>

#include "../recorder.h"

namespace biopsy::agent {

// As a hook leaves them on the stack.
struct Caller {
  uint64_t arguments[6];
  uint64_t frame_pointer;
  uint64_t return_address;
};

using Function = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

// What is freed is reported first, since another thread may get it the moment that it is. What is
// resized is reported last, or it would pass for freed if the hooks came out meanwhile. The shared
// memory may go while the real function runs, so no pointer to it is kept over that call.
extern "C" [[gnu::section(".text.entry")]] uint64_t intercepted(const Caller& caller,
                                                                AgentState& state, NativeCall call,
                                                                Function real) {
  using Kind = NativeCall::Kind;
  const uint64_t* given = caller.arguments;
  bool was_followed = false;
  uint64_t resized_at = 0;
  if (call.freed != NativeCall::kNone && given[call.freed] != 0) {
    Shared* shared = load(state.shared);
    was_followed = call.is_of_mappings() ||
                   (shared != nullptr && load(shared->watchers_of(given[call.freed])) != 0);
    if (was_followed) [[unlikely]] {
      if (!call.is_of_mappings() && call.size != NativeCall::kNone)
        resized_at = load(shared->reserved) + 1;
      if (resized_at == 0)
        report_address(state, given[call.freed], call.is_of_mappings() ? given[1] : 0);
    }
  }
  const bool swaps = call.kind == Kind::kAlignedNew;
  const uint64_t result =
      real(given[swaps ? 1 : 0], given[swaps ? 0 : 1], given[2], given[3], given[4], given[5]);
  Shared* shared = load(state.shared);
  if (call.size == NativeCall::kNone || shared == nullptr) return result;

  const uint64_t bytes =
      given[call.size] * (call.count == NativeCall::kNone ? 1 : given[call.count]);
  uint64_t interval = draw(*shared, &caller.return_address, bytes);
  // Once the sampling has ended, a sample that is resized would otherwise pass for freed.
  if (was_followed && load(shared->interval) == kNever) interval = 1;
  if (interval == kNever && resized_at == 0) [[likely]] {
    return result;
  }
  uint64_t object = result;
  if (call.kind == Kind::kThroughPointer) {
    object = static_cast<int>(result) == 0 ? *reinterpret_cast<const uint64_t*>(given[0]) : 0;
  }
  const bool is_file = call.kind == Kind::kMap && (given[3] & MAP_ANONYMOUS) == 0;
  if (interval != kNever && object != 0 && object != ~uint64_t{0} && !is_file) {
    report_sample(state,
                  {object, bytes, interval, &caller.return_address, caller.frame_pointer, call});
  }
  const bool has_failed = result == 0 && bytes != 0;
  if (resized_at != 0 && !has_failed) report_address(state, given[call.freed], 0, resized_at);
  return result;
}

}  // namespace biopsy::agent
