#pragma once

#include <string_view>
#include <vector>

#include "arch/registers.h"
#include "target/memory/memory.h"

namespace biopsy {

// A signal, as the kernel describes it.
struct Signal {
  int number = 0;
  int code = 0;
  uint64_t detail = 0;  // the address of a fault, or the sender's pid in the lower half

  // From the start of a siginfo_t.
  static Signal of(std::string_view siginfo);
};

// What the kernel puts on a stack before it runs a signal's handler.
struct SignalFrame {
  Signal signal;  // garbage, unless the handler asked to be told
  Registers interrupted{};
};

inline constexpr uint64_t kMostBytesOfAHandler = 256 << 10;

// A handler that overflowed its stack may have left all that is mapped. Keeps the alignment.
Address first_readable(const Memory& memory, Address start);

// Those that may belong to handlers which a thread with these registers is in, innermost first.
// They are found by their shape, so one may be left over from a handler that has returned.
std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers);

}  // namespace biopsy
