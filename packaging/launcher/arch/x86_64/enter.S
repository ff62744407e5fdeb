// biopsy_enter(words, count, entry) starts a program as the kernel does, on a stack of `words`.
  .intel_syntax noprefix
  .text
  .globl biopsy_enter
biopsy_enter:
  mov rcx, rsi
  shl rsi, 3
  sub rsp, rsi
  and rsp, -16
  mov rsi, rdi
  mov rdi, rsp
  rep movsq
  mov rax, rdx
  xor edx, edx
  xor ebp, ebp
  jmp rax

  .section .note.GNU-stack, "", @progbits
