#pragma once

// For each processor's stub.S and start_barrier.S. The assembler cannot read most system headers.

#include <sys/syscall.h>

#define SIG_SETMASK 2
#define SIGKILL 9
#define SIGSTOP 19
#define EINTR 4
#define WAIT_ALL 0x40000000
#define MSG_NOSIGNAL 0x4000
#define PR_SET_NAME 15
#define PR_SET_PTRACER 0x59616d61
// No exit signal, so the target gets no SIGCHLD and its own waits do not see the child. Untraced,
// so a debugger does not either.
#define COPY_FLAGS 0x800000
// CLONE_UNTRACED | SYSVSEM | THREAD | SIGHAND | FILES | FS | VM
#define REAPER_FLAGS 0x850f00
// CLONE_PARENT | VM: a sibling, which the program's own waits do not see.
#define HOLDER_FLAGS 0x8100
#define LEASE_SECONDS 5
// As in launch/start_barrier.h.
#define BARRIER 3
#define LEASE 4
