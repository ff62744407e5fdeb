// The code that makes a copy, or an injected call. It is written into the padding after some
// library's code, so it refers to nothing outside itself. It needs no tracer: if ours dies at any
// instruction, the thread finishes the job, restores itself, and the copy exits on its own.

#include "attach/arch/stub_constants.h"

// The red zone, and kNoteBytes.
#define KEPT_BELOW_STACK 192
// x87, SSE, AVX and AVX-512, which fit in a page.
#define VECTOR_COMPONENTS 0xe7
#define XSAVE_HEADER 512

  .text
  .globl biopsy_stub_start, biopsy_stub_call, biopsy_stub_resume, biopsy_stub_resumed, biopsy_stub_end
  .hidden biopsy_stub_start, biopsy_stub_call, biopsy_stub_resume, biopsy_stub_resumed, biopsy_stub_end
  .globl biopsy_stub_system_call
  .hidden biopsy_stub_system_call
  .globl biopsy_entry_start, biopsy_entry_stopped, biopsy_entry_end
  .hidden biopsy_entry_start, biopsy_entry_stopped, biopsy_entry_end

#if defined(__x86_64__)
  .intel_syntax noprefix

.macro system_call number
  mov eax, \number
  syscall
.endm

.macro set_signal_mask_from_stack old
  mov edi, SIG_SETMASK
  mov rsi, rsp
  mov rdx, \old
  mov r10d, 8
  system_call SYS_rt_sigprocmask
.endm

.macro clone_with flags
  mov edi, \flags
  xor esi, esi
  system_call SYS_clone
  test rax, rax
.endm

// long make_copy(int tracer): the copy's pid, with the reaper thread's id in the upper half; or
// a negative errno. Both children inherit a mask that blocks every signal.
biopsy_stub_start:
  mov r9d, edi
  push -1
  set_signal_mask_from_stack rsp
  clone_with COPY_FLAGS
  jz .Lcopy
  mov r8, rax
  js .Lreturn
  clone_with REAPER_FLAGS
  jz .Lreaper
  js .Lno_reaper
  shl rax, 32
  or r8, rax
.Lreturn:
  set_signal_mask_from_stack 0
  pop rax
  mov rax, r8
  ret

.macro wait_for_copy
1:
  mov edi, r8d
  xor esi, esi
  mov edx, WAIT_ALL
  xor r10d, r10d
  system_call SYS_wait4
  cmp rax, -EINTR
  je 1b
.endm

.Lno_reaper:
  mov r9, rax
  mov edi, r8d
  mov esi, SIGKILL
  system_call SYS_kill
  wait_for_copy
  mov r8, r9
  jmp .Lreturn

// A thread of the target that waits for the copy and then ends, so that no zombie stays and no
// second stop is needed. It uses no stack.
.Lreaper:
  wait_for_copy
  xor edi, edi
  system_call SYS_exit

// The copy lets go of the target's sockets and terminal, then waits to be adopted.
.Lcopy:
  xor edi, edi
  or esi, -1
  xor edx, edx
  system_call SYS_close_range
  system_call SYS_setsid
  mov edi, PR_SET_PTRACER
  mov esi, r9d
  system_call SYS_prctl
  mov edi, PR_SET_NAME
  lea rsi, [rip + .Lname]
  system_call SYS_prctl
  push 0
  push LEASE_SECONDS
  mov rdi, rsp
  xor esi, esi
  system_call SYS_nanosleep
  xor edi, edi
  system_call SYS_exit_group

// Calls the function in rax, with the vector registers saved as they are for a signal handler.
biopsy_stub_call:
  push rbp
  mov rbp, rsp
  sub rsp, 4096
  and rsp, -64
  mov r11, rax
  mov r10, rdx
  xor edx, edx
  mov eax, 64
1:
  mov [rsp + rax + XSAVE_HEADER - 8], rdx
  sub eax, 8
  jnz 1b
  mov eax, VECTOR_COMPONENTS
  xsave64 [rsp]
  mov rdx, r10
  call r11
  mov r8, rax
  mov eax, VECTOR_COMPONENTS
  xor edx, edx
  xrstor64 [rsp]
  leave
  ret

// long system_call(long number, ...), with five arguments at most.
biopsy_stub_system_call:
  mov eax, edi
  mov rdi, rsi
  mov rsi, rdx
  mov rdx, rcx
  mov r10, r8
  mov r8, r9
  xor r9d, r9d
  syscall
  ret

// Where both return to. The stack holds a ResumeFrame. A living tracer takes the result from r8 at biopsy_stub_resumed.
biopsy_stub_resume:
  set_signal_mask_from_stack 0
biopsy_stub_resumed:
  pop rax
  pop rax
  pop rcx
  pop rdx
  pop rsi
  pop rdi
  pop r8
  pop r9
  pop r10
  pop r11
  popfq
  ret KEPT_BELOW_STACK

.Lname:
  .asciz "biopsy-copy"
biopsy_stub_end:

// A second piece of code, for a debugger that sets one register at a time. Pointing a thread here
// is the only change to it, since all else is in the EntryBlock that follows the code.
.macro load_from_block register, index
  mov \register, [rip + biopsy_entry_end + 8 * \index]
.endm

biopsy_entry_start:
  // The kernel steps back over these to restart a system call.
  nop
  nop
  lea rsp, [rsp - KEPT_BELOW_STACK]
  push [rip + biopsy_entry_end]
  pushfq
  push r11
  push r10
  push r9
  push r8
  push rdi
  push rsi
  push rdx
  push rcx
  push [rip + biopsy_entry_end + 8]
  push -1
  cld
  set_signal_mask_from_stack rsp
  load_from_block rdi, 2
  load_from_block rsi, 3
  load_from_block rdx, 4
  load_from_block rcx, 5
  load_from_block r8, 6
  load_from_block r9, 7
  load_from_block rax, 8
  load_from_block r11, 9
  test r11, r11
  jz .Lentry_done
  call r11
  set_signal_mask_from_stack 0
  // A signal that stops the thread for a tracer, and does nothing without one.
  load_from_block rdi, 10
  load_from_block rsi, 11
  load_from_block rdx, 12
  lea ecx, [rdx - 1]
  bt [rsp], ecx
  jnc 1f
  mov edx, SIGSTOP
1:
  system_call SYS_tgkill
biopsy_entry_stopped:
.Lentry_done:
  jmp [rip + biopsy_entry_end + 8 * 13]
  .att_syntax
#else
biopsy_stub_start:
biopsy_stub_call:
biopsy_stub_system_call:
biopsy_stub_resume:
biopsy_stub_resumed:
biopsy_stub_end:
biopsy_entry_start:
biopsy_entry_stopped:
#endif
biopsy_entry_end:

  .section .note.GNU-stack, "", %progbits
