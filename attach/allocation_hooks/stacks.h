#pragma once

#include <span>

#include "attach/allocation_hooks/shared.h"
#include "target/unwind/unwinder.h"

namespace biopsy::agent {

// Finishes the stacks that the agent could not, and teaches it the frames that it did not know.
class Stacks {
 public:
  Stacks(Shared& shared, Unwinder& unwinder) : shared_(shared), unwinder_(unwinder) {}

  // `body` is what follows the record. The result holds until the next call.
  const Backtrace& read(const SampleRecord& record, std::span<const uint64_t> body);

 private:
  void finish(Cursor cursor, std::span<const std::byte> stack);
  void teach(uint64_t return_address, Step step);

  Shared& shared_;
  Unwinder& unwinder_;
  Backtrace trace_;
};

}  // namespace biopsy::agent
