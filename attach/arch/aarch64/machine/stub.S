// The code that makes a copy, or an injected call. It is written into the padding after some
// library's code, so it refers to nothing outside itself. It needs no tracer: if ours dies at any
// instruction, the thread finishes the job, restores itself, and the copy exits on its own.
//
// A call starts with the stack pointer at a signal's frame, which has all but the vector registers.

#include "attach/arch/stub_constants.h"

// In that frame. The first two are its Orders.
#define SAVES_SCALABLE 112
#define RESTARTS_CALL 120
#define MASK 168
#define SAVED_X0 312
#define RECORDS 592

#define PLAIN_MAGIC 0x46508001
#define PLAIN_BYTES 528
#define EXTRA_MAGIC 0x45585401
#define EXTRA_BYTES 32
#define SCALABLE_MAGIC 0x53564501
#define ROOM_FOR_SCALABLE 9072

  .arch_extension sve
  .text
  .balign 16
.irp label, stub_start, stub_call, stub_save_vectors, stub_system_call, stub_resume, stub_resumed, stub_end, entry_start, entry_stopped, entry_end
  .globl biopsy_\label
  .hidden biopsy_\label
.endr

.macro landing_pad
  hint 34
.endm

.macro set register, value
  movz \register, (\value) & 0xffff
  movk \register, (\value) >> 16, lsl 16
.endm

.macro system_call number
  mov x8, \number
  svc 0
.endm

.macro set_signal_mask offset, keeps_old
  mov x0, SIG_SETMASK
  add x1, sp, \offset
.if \keeps_old
  mov x2, x1
.else
  mov x2, 0
.endif
  mov x3, 8
  system_call SYS_rt_sigprocmask
.endm

.macro clone_with flags
  set x0, \flags
  mov x1, 0
  system_call SYS_clone
.endm

.macro wait_for_copy
1:
  mov w0, w9
  mov x1, 0
  mov x2, WAIT_ALL
  mov x3, 0
  system_call SYS_wait4
  cmn x0, EINTR
  b.eq 1b
.endm

// long make_copy(int tracer): the copy's pid, with the reaper thread's id in the upper half; or
// a negative errno. Both children inherit a mask that blocks every signal.
biopsy_stub_start:
  landing_pad
  mov w10, w0
  mov x0, -1
  str x0, [sp, -16]!
  set_signal_mask 0, 1
  clone_with COPY_FLAGS
  cbz x0, .Lcopy
  mov x9, x0
  tbnz x0, 63, .Lreturn
  clone_with REAPER_FLAGS
  cbz x0, .Lreaper
  tbnz x0, 63, .Lno_reaper
  orr x9, x9, x0, lsl 32
.Lreturn:
  set_signal_mask 0, 0
  add sp, sp, 16
  mov x0, x9
  ret

.Lno_reaper:
  mov x10, x0
  mov x0, x9
  mov x1, SIGKILL
  system_call SYS_kill
  wait_for_copy
  mov x9, x10
  b .Lreturn

// A thread of the target that waits for the copy and then ends, so that no zombie stays and no
// second stop is needed. It uses no stack.
.Lreaper:
  wait_for_copy
  mov x0, 0
  system_call SYS_exit

// The copy lets go of the target's sockets and terminal, then waits to be adopted.
.Lcopy:
  mov w1, -1
  mov x2, 0
  system_call SYS_close_range
  system_call SYS_setsid
  set x0, PR_SET_PTRACER
  mov x1, x10
  system_call SYS_prctl
  mov x0, PR_SET_NAME
  adr x1, .Lname
  system_call SYS_prctl
  mov x0, LEASE_SECONDS
  stp x0, xzr, [sp]
  mov x0, sp
  mov x1, 0
  system_call SYS_nanosleep
  mov x0, 0
  system_call SYS_exit_group

// Completes the frame, as the kernel would have for a handler. It changes only x9 to x12, and p0.
biopsy_stub_save_vectors:
  landing_pad
  add x9, sp, RECORDS
  set w10, PLAIN_MAGIC
  mov w11, PLAIN_BYTES
  stp w10, w11, [x9], 8
  mrs x10, fpsr
  mrs x11, fpcr
  stp w10, w11, [x9], 8
.irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
  st1 {\four}, [x9], 64
.endr
  ldr x10, [sp, SAVES_SCALABLE]
  cbz x10, .Lend_records
  // Those may not fit among the others, so a record and an end lead on to them.
  set w10, EXTRA_MAGIC
  mov w11, EXTRA_BYTES
  stp w10, w11, [x9]
  add x10, x9, EXTRA_BYTES + 16
  mov x11, ROOM_FOR_SCALABLE
  stp x10, x11, [x9, 8]
  stp xzr, xzr, [x9, 24]
  rdvl x12, 1
  mov w11, 35
  mul w11, w11, w12
  add w11, w11, 16
  set w9, SCALABLE_MAGIC
  stp w9, w11, [x10]
  str x12, [x10, 8]
  add x9, x10, x11
  add x10, x10, 16
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  str z\n, [x10, \n, mul vl]
.endr
  add x10, x10, x12, lsl 5
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  str p\n, [x10, \n, mul vl]
.endr
  rdffr p0.b
  str p0, [x10, 16, mul vl]
.Lend_records:
  stp xzr, xzr, [x9]
  ret

// long system_call(long number, ...), with five arguments at most.
biopsy_stub_system_call:
  landing_pad
  mov x8, x0
  mov x0, x1
  mov x1, x2
  mov x2, x3
  mov x3, x4
  mov x4, x5
  mov x5, 0
  svc 0
  ret

// Calls the function in x16. A living tracer takes the result from x19 at biopsy_stub_resumed.
biopsy_stub_call:
  bl biopsy_stub_save_vectors
  blr x16
  mov x19, x0
biopsy_stub_resume:
  landing_pad
  set_signal_mask MASK, 0
biopsy_stub_resumed:
  ldr x0, [sp, RESTARTS_CALL]
  cbz x0, 1f
  system_call SYS_restart_syscall
  str x0, [sp, SAVED_X0]
1:
  system_call SYS_rt_sigreturn

.Lname:
  .asciz "biopsy-copy"
biopsy_stub_end:

// A second piece of code, for a debugger that sets one register at a time. Pointing a thread here
// is the only change to it, since all else is in the EntryBlock that follows the code.
.macro load_from_block register, index
  ldr \register, .Lblock + RECORDS + 8 * \index
.endm

  .balign 16
biopsy_entry_start:
  hint 38  // a landing pad for any branch, since the thread may just have taken one
  load_from_block x9, 0
  mov sp, x9
  adr x10, .Lblock
  mov x11, RECORDS
1:
  sub x11, x11, 8
  ldr x12, [x10, x11]
  str x12, [x9, x11]
  cbnz x11, 1b
  load_from_block x16, 1
  blr x16
  mov x0, -1
  str x0, [sp, MASK]
  set_signal_mask MASK, 1
.irp n, 0,1,2,3,4,5
  load_from_block x\n, (2+\n)
.endr
  load_from_block x16, 8
  cbz x16, .Lentry_done
  blr x16
  mov x19, x0
  set_signal_mask MASK, 0
  // A signal that stops the thread for a tracer, and does nothing without one.
  load_from_block x0, 9
  load_from_block x1, 10
  load_from_block x2, 11
  ldr x3, [sp, MASK]
  sub x4, x2, 1
  lsr x3, x3, x4
  tbz x3, 0, 1f
  mov x2, SIGSTOP
1:
  system_call SYS_tgkill
biopsy_entry_stopped:
.Lentry_done:
  load_from_block x16, 12
  br x16
  .balign 8
.Lblock:
biopsy_entry_end:

  .section .note.GNU-stack, "", %progbits
