#pragma once

#include <functional>
#include <span>

#include "attach/allocation_hooks/shared.h"
#include "target/unwind/unwinder.h"

namespace biopsy::agent {

// Finishes the stacks that the agent could not, and teaches it the frames that it did not know.
class Stacks {
 public:
  // `ends_stack` tells an instruction whose callers are of no interest.
  Stacks(Shared& shared, const Memory& code, Unwinder& unwinder,
         std::function<bool(Address)> ends_stack)
      : shared_(shared), code_(code), unwinder_(unwinder), ends_stack_(std::move(ends_stack)) {}

  // `stack` is the agent's copy. The result holds until the next call.
  const Backtrace& read(const SampleRecord& record, std::span<const uint64_t> addresses,
                        std::span<const std::byte> stack);

 private:
  void finish(Cursor cursor, std::span<const std::byte> stack);
  void teach(uint64_t return_address, Step step);

  Shared& shared_;
  const Memory& code_;
  Unwinder& unwinder_;
  std::function<bool(Address)> ends_stack_;
  Backtrace trace_;
};

}  // namespace biopsy::agent
