"""The general registers, as debuggers name them."""

from typing import Any, List

BY_DWARF_NUMBER = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
PROGRAM_COUNTER = "rip"
STACK_POINTER = "rsp"
FRAME_POINTER = "rbp"


def words_of_vector(value: Any) -> List[Any]:
    """Of a gdb.Value."""
    count = value.type.sizeof // 8
    return [value[f"v{count}_int64"][index] for index in range(count)]
