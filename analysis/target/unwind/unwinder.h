#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "target/memory/sampled_memory.h"
#include "target/symbols/modules.h"

namespace biopsy {

// Where to start unwinding.
struct StackTop {
  Registers registers{};
  bool after_call = false;  // the program counter is a return address, as in a parked fiber
  bool at_entry = false;    // it has just been called, wherever the program counter points
};

struct Backtrace {
  // Innermost first. Each lies inside the instruction being run, so for a caller it is the return
  // address less one, and can be looked up as it is.
  std::vector<Address> instructions;

  // Why the outermost frames are missing; empty for a whole stack.
  std::string error;

  // Of the caller, where a return address is null. So ends a fiber's stack, as well as a damaged
  // one.
  Address last_stack_pointer;

  auto operator<=>(const Backtrace&) const = default;
};

// The frame at one instruction, where a few numbers describe it.
struct FrameShape {
  enum class Kind : uint8_t { kOther, kOutermost, kFromStackPointer, kFromFramePointer };

  Kind kind = Kind::kOther;
  uint32_t to_caller = 0;  // from that register to the caller's stack pointer
  bool saves_vectors = false;

  // How far below the caller's stack pointer each register is saved, by DWARF number; 0 if it is
  // not. The program counter's entry is for the return address.
  std::array<uint32_t, 33> saved{};
};

// Follows .eh_frame, or else the code itself, and stops rather than guess. What it learns about
// each return address is kept, so a stack like an earlier one costs one read a frame.
class Unwinder {
 public:
  static constexpr size_t kMostFrames = 10'000;
  static constexpr uint64_t kMostBytesUnderFirstFrame = 16;

  virtual ~Unwinder() = default;

  // Stack slots are read from `stack` alone, so the target may have moved on since it was copied.
  // No frame lies at or above `stack_end`.
  virtual Backtrace unwind(const StackTop& top, const Memory& stack, Address stack_end) = 0;

  // `instruction` is a return address less one.
  virtual FrameShape shape_at(Address instruction) = 0;
};

// `code` supplies the modules' unwind tables. Both arguments must outlive the result.
std::unique_ptr<Unwinder> make_unwinder(const Memory& code, const Modules& modules);

}  // namespace biopsy
