#pragma once

#include "attach/guardian/copy/copy_process.h"

namespace biopsy::guardian {

// What becomes of a system call that code in the copy makes. Nothing that is allowed can be seen
// outside the copy.
struct Ruling {
  enum class Kind {
    kAllow,
    kAnswer,  // not made; the caller gets `result`
    kBlock,   // not made; the caller waits, as if it took for ever
    kEnd,     // not made; the caller never runs again
    kYield,   // not made; other threads get their turn
    kWait,    // a futex wait
    kWake,    // a futex wake
  };
  Kind kind;
  int64_t result = 0;
};

// Our own calls may also read files, to load a library. They never block.
enum class Caller { kProgram, kBiopsy };

Ruling rule_on(const machine::SystemCall& call, Caller caller, const CopyProcess& copy);

// Whether a thread is in the munmap with which a detached thread of musl's ends.
bool unmaps_own_stack(const Registers& registers);

}  // namespace biopsy::guardian
