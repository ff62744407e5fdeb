"""Shows gdb the stack of a parked fiber."""

import types
from typing import Any, Dict, Optional

import gdb
import gdb.unwinder

from biopsy_registers import BY_DWARF_NUMBER, PROGRAM_COUNTER, STACK_POINTER


class FiberView(gdb.unwinder.Unwinder):
    """For `fibers select`: makes a parked fiber look like the caller of the selected thread's
    innermost function. The program's own registers are never changed."""

    def __init__(self) -> None:
        super().__init__("biopsy")
        self._registers: Dict[str, int] = {}
        self._thread = None
        self._stack_pointer = 0
        gdb.unwinder.register_unwinder(None, self, replace=True)
        for event in (gdb.events.cont, gdb.events.exited):
            event.connect(lambda _event: self._registers.clear())

    def show(self, registers: Dict[str, int]) -> Optional[int]:
        """Gives the level of the frame to select, if anything changed."""
        if not registers and not self._registers:
            return None
        self._thread = gdb.selected_thread()
        self._stack_pointer = int(gdb.newest_frame().read_register(STACK_POINTER))
        self._registers = registers
        gdb.invalidate_cached_frames()
        frame = gdb.newest_frame()
        while registers and frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        return int(frame.level()) + 1 if registers else 0

    def __call__(self, frame: Any) -> Any:
        if not self._registers or gdb.selected_thread() is not self._thread:
            return None
        if int(frame.read_register(STACK_POINTER)) != self._stack_pointer:
            return None
        values = {name: gdb.Value(value).cast(frame.read_register(name).type)
                  for name, value in self._registers.items() if name in BY_DWARF_NUMBER}
        frame_id = types.SimpleNamespace(sp=values[STACK_POINTER],
                                         pc=frame.read_register(PROGRAM_COUNTER))
        caller = frame.create_unwind_info(frame_id)
        for name, value in values.items():
            caller.add_saved_register(name, value)
        return caller
