"""For `fibers select`: an operating-system plugin, LLDB's way to show a thread that the kernel does
not know. The program's own registers are never changed."""

import struct
import sys
from typing import Any, Dict, List, Optional, Tuple

from biopsy_registers import BY_DWARF_NUMBER, FRAME_POINTER, PROGRAM_COUNTER, STACK_POINTER

THREAD_ID = 0x7FFFFFFF  # above any real one
ROLES = {PROGRAM_COUNTER: "pc", STACK_POINTER: "sp", FRAME_POINTER: "fp"}


def selection() -> Optional[Tuple[int, str, Dict[str, int]]]:
    """The process's stop id when the fiber was selected, its name, and its registers. It is kept on
    the lldb module, since LLDB loads this one afresh each time."""
    return getattr(sys.modules["lldb"], "biopsy_fiber", None)


class OperatingSystemPlugIn:
    def __init__(self, process: Any) -> None:
        self._process = process

    def get_thread_info(self) -> List[Dict[str, Any]]:
        selected = selection()
        if selected is None or selected[0] != self._process.GetStopID():
            return []
        return [{"tid": THREAD_ID, "name": selected[1], "state": "stopped", "stop_reason": "none"}]

    def get_register_info(self) -> Dict[str, Any]:
        registers = [
            {"name": name, "bitsize": 64, "offset": 8 * number, "encoding": "uint", "format": "hex",
             "set": 0, "ehframe": number, "dwarf": number,
             **({"generic": ROLES[name]} if name in ROLES else {})}
            for number, name in enumerate(BY_DWARF_NUMBER)
        ]
        return {"sets": ["General Purpose Registers"], "registers": registers}

    def get_register_data(self, _thread: int) -> bytes:
        selected = selection()
        values = selected[2] if selected is not None else {}
        return b"".join(struct.pack("<Q", values.get(name, 0)) for name in BY_DWARF_NUMBER)
