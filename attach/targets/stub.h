#pragma once

#include <vector>

#include "target/target.h"

// Where the code that makes a copy goes and who runs it, for a guardian and a debugger alike.
namespace biopsy {

// Padding after the code of one of the target's libraries, which nothing else uses.
Address find_room_for_stub(const Target& target);

// The same for machine::entry().
Address find_room_for_entry(const Target& target);

// A signal that does nothing to the process, and is not among `blocked`. SIGSTOP if there is none.
int find_idle_signal(int pid, uint64_t blocked);

const Thread& choose_stub_caller(const std::vector<Thread>& threads, Address stub,
                                 Intrusion intrusion);

// Whom the copy should name as its tracer, for Yama: this process and so its guardian, if the
// target can see us.
uint64_t tracer_for_copy_of(int pid);

struct StubResult {
  int copy;    // a pid in the target's namespace
  int reaper;  // likewise, the thread that waits for it
};

// Throws an Error if the stub could make no copy.
StubResult decode_stub_result(int pid, int64_t result);

}  // namespace biopsy
