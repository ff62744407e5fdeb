"""The general registers, as debuggers name them."""

from typing import Any, List

BY_DWARF_NUMBER = [f"x{number}" for number in range(31)] + ["sp", "pc"]
PROGRAM_COUNTER = "pc"
STACK_POINTER = "sp"
FRAME_POINTER = "x29"


def words_of_vector(value: Any) -> List[Any]:
    """Of a gdb.Value."""
    return [value["d"]["u"][index] for index in range(2)]
