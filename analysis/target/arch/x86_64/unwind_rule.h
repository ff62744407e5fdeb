#pragma once

#include <array>
#include <optional>

#include "target/arch/x86_64/libunwind_stepper.h"

namespace biopsy {

// A register of the caller: one of the callee's plus an offset, or the word at that address.
struct Recovery {
  size_t base = 0;
  uint64_t offset = 0;
  bool loaded = false;

  auto operator<=>(const Recovery&) const = default;
};

// How to get from the registers at one instruction to the caller's.
struct Rule {
  enum class Kind {
    kUnknown,
    kOutermost,
    kSimple,
    kIndirect,  // more than Recovery can say, as where a function realigns its stack
  };

  Kind kind = Kind::kUnknown;
  std::array<std::optional<Recovery>, kDwarfRip + 1> registers;

  // Only the kernel saves a scratch register.
  bool is_signal_frame() const { return registers[kDwarfR11] && registers[kDwarfR11]->loaded; }
};

// For code that has no unwind table, as musl's: follows it from `next` to where it returns, and
// notes what that does to the stack. Unknown unless all ways there agree.
Rule rule_from_code(const Memory& code, Address next, bool after_call);

// For such a function that never returns, as abort: follows it from its start to `next`.
Rule rule_from_start(const Memory& code, Address start, Address next);

}  // namespace biopsy
