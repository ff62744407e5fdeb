#pragma once

#include "target/crash/signal_frames.h"
#include "target/unwind/rule.h"

// What unwinding and cores need to know of each processor's code and stacks.
namespace biopsy {

namespace x86_64 {

// Null unless biopsy itself runs on x86-64.
std::unique_ptr<UnwindTables> read_tables_with_libunwind(const Memory& code,
                                                         const Modules& modules);

// For code that has no unwind table, as musl's: follows it to where it returns, and notes what that
// does to the stack. Unknown unless all ways there agree.
Rule rule_without_table(const Memory& code, const Module& module, Address instruction,
                        bool after_call);

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers);

}  // namespace x86_64

namespace aarch64 {

// Only for the way back from a signal's handler, and the stubs that lead into a library.
Rule rule_without_table(const Memory& code, Address instruction, bool after_call);

// The return address of the function at `instruction`, if the function that returns to
// `outer_return` calls it. Both lie in `module`.
Address find_call_between(const Memory& code, const Module& module, Address outer_return,
                          Address instruction);

std::vector<SignalFrame> find_signal_frames(const Memory& memory, const Registers& registers);

}  // namespace aarch64

// Sets `system_call` and `phase` for a thread that a signal or a tracer has stopped, where the
// kernel does not say them.
void find_system_call(Registers& registers, const Memory& code);

}  // namespace biopsy
