"""The general registers, as debuggers name them."""

BY_DWARF_NUMBER = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
PROGRAM_COUNTER = "rip"
STACK_POINTER = "rsp"
FRAME_POINTER = "rbp"
