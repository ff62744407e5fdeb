// The code that a program which we start runs in place of its entry point. It makes the holder,
// waits to be let go, and jumps to the real entry. Both wait for the end of a stream, so neither
// stays waiting if biopsy dies.

#include "attach/arch/stub_constants.h"

  .section .rodata
  .balign 16
  .globl biopsy_barrier_start, biopsy_barrier_addresses
  .hidden biopsy_barrier_start, biopsy_barrier_addresses

.macro invoke number, first
  mov x0, \first
  mov x8, \number
  svc 0
.endm

.macro swap_signal_mask_with_stack
  mov x1, sp
  mov x2, sp
  mov x3, 8
  invoke SYS_rt_sigprocmask, SIG_SETMASK
.endm

// Nothing is ever sent, so no buffer is needed.
.macro wait_for_end_of descriptor
1:
  mov x1, 0
  mov x2, 1
  invoke SYS_read, \descriptor
  cmn x0, EINTR
  b.eq 1b
.endm

biopsy_barrier_start:
  mov x15, x0  // the loader's finalizer, which the entry point expects
  ldr x0, .Lentry_slot
  ldr x16, .Lentry
  str x16, [x0]

  mov x0, -1
  str x0, [sp, -16]!
  swap_signal_mask_with_stack
  mov x1, 0
  invoke SYS_clone, HOLDER_FLAGS
  cbz x0, .Lholder
  mov x9, x0
  swap_signal_mask_with_stack
  invoke SYS_close, LEASE

  // Says that it has arrived, with the holder's pid or a negative errno.
  str x9, [sp]
  mov x1, sp
  mov x2, 8
  mov x3, MSG_NOSIGNAL
  mov x4, 0
  mov x5, 0
  invoke SYS_sendto, BARRIER
  wait_for_end_of BARRIER
  invoke SYS_close, BARRIER
  add sp, sp, 16
  mov x0, x15
  br x16

// Shares the program's memory, so that this outlives the program. It blocks every signal, and
// writes nothing, not even to the stack.
.Lholder:
.irp descriptor, 0, 1, 2, BARRIER
  invoke SYS_close, \descriptor
.endr
  mov w1, -1
  mov x2, 0
  invoke SYS_close_range, LEASE+1
  invoke SYS_setsid, 0
  adr x1, .Lname
  invoke SYS_prctl, PR_SET_NAME
  wait_for_end_of LEASE
  invoke SYS_exit_group, 0

.Lname:
  .asciz "biopsy-keeper"
  .balign 8

// Appended by barrier_code().
biopsy_barrier_addresses:
  .set .Lentry, .
  .set .Lentry_slot, . + 8

  .section .note.GNU-stack, "", %progbits
