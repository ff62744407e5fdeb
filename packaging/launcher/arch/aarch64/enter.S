// biopsy_enter(words, count, entry) starts a program as the kernel does, on a stack of `words`.
  .text
  .globl biopsy_enter
biopsy_enter:
  sub x3, sp, x1, lsl 3
  and sp, x3, -16
1:
  sub x1, x1, 1
  ldr x3, [x0, x1, lsl 3]
  str x3, [sp, x1, lsl 3]
  cbnz x1, 1b
  mov x0, 0
  mov x29, 0
  mov x30, 0
  br x2

  .section .note.GNU-stack, "", %progbits
