// The code that a program which we start runs in place of its entry point. It makes the holder,
// waits to be let go, and jumps to the real entry. Both wait for the end of a stream, so neither
// stays waiting if biopsy dies.

#include "attach/arch/stub_constants.h"

  .section .rodata
  .globl biopsy_barrier_start, biopsy_barrier_addresses
  .hidden biopsy_barrier_start, biopsy_barrier_addresses

biopsy_barrier_start:
#if defined(__x86_64__)
  .intel_syntax noprefix

.macro invoke number, first
  mov edi, \first
  mov eax, \number
  syscall
.endm

.macro swap_signal_mask_with_stack
  mov rsi, rsp
  mov rdx, rsp
  mov r10d, 8
  invoke SYS_rt_sigprocmask, SIG_SETMASK
.endm

// Nothing is ever sent, so no buffer is needed.
.macro wait_for_end_of descriptor
1:
  xor esi, esi
  mov edx, 1
  invoke SYS_read, \descriptor
  cmp rax, -EINTR
  je 1b
.endm

  endbr64
  mov r15, rdx  // the loader's finalizer, which the entry point expects
  mov rax, [rip + .Lentry_slot]
  mov rcx, [rip + .Lentry]
  mov [rax], rcx

  push -1
  swap_signal_mask_with_stack
  xor esi, esi
  invoke SYS_clone, HOLDER_FLAGS
  test rax, rax
  jz .Lholder
  mov r8, rax
  swap_signal_mask_with_stack
  invoke SYS_close, LEASE

  // Says that it has arrived, with the holder's pid or a negative errno.
  mov [rsp], r8
  mov rsi, rsp
  mov edx, 8
  mov r10d, MSG_NOSIGNAL
  xor r8d, r8d
  xor r9d, r9d
  invoke SYS_sendto, BARRIER
  wait_for_end_of BARRIER
  invoke SYS_close, BARRIER
  pop rax
  mov rdx, r15
  jmp [rip + .Lentry]

// Shares the program's memory, so that this outlives the program. It blocks every signal, and
// writes nothing, not even to the stack.
.Lholder:
.irp descriptor, 0, 1, 2, BARRIER
  invoke SYS_close, \descriptor
.endr
  or esi, -1
  xor edx, edx
  invoke SYS_close_range, LEASE+1
  invoke SYS_setsid, 0
  lea rsi, [rip + .Lname]
  invoke SYS_prctl, PR_SET_NAME
  wait_for_end_of LEASE
  invoke SYS_exit_group, 0

.Lname:
  .asciz "biopsy-keeper"
  .att_syntax
#endif

// Appended by barrier_code().
biopsy_barrier_addresses:
  .set .Lentry, .
  .set .Lentry_slot, . + 8

  .section .note.GNU-stack, "", %progbits
