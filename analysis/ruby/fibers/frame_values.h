#pragma once

#include "fibers/snapshot.h"
#include "ruby/values/locals.h"
#include "ruby/values/printer.h"
#include "target/target.h"

namespace biopsy::ruby {

// The receivers and the variables of sampled frames.
class FrameValueReader {
 public:
  // `stopped` has the stacks as they were in the stop. Throws an Error if values cannot be read.
  FrameValueReader(const Target& target, const Memory& stopped, const Interpreter& ruby,
                   const VmRoots& roots, const Modules& modules);

  // One for each of `indexes`, which are among the fiber's frames.
  std::vector<FrameValues> read(const SampledFiber& fiber, const std::vector<size_t>& indexes);

  // Then the later fibers got none.
  bool has_run_out_of_time() const { return has_run_out_; }

 private:
  NamedValue print(const Variable& variable);
  size_t count_returned(const SampledFiber& fiber) const;

  const Target& target_;
  ValueReader reader_;
  Locals locals_{reader_};
  Printer printer_{reader_};
  size_t compiled_frames_ = 0;  // how many of the innermost may keep variables in registers
  std::unordered_map<Address, NamedValue> printed_;
  Clock::time_point start_ = Clock::now();
  bool has_run_out_ = false;
};

// Whether a JIT may have put code there.
bool may_be_compiled_code(const Mapping& mapping);

}  // namespace biopsy::ruby
