"""Lends gdb's process to the library, through the callbacks of c_api.cpp."""

import contextlib
import ctypes
import json
import os
import re
import signal
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import gdb

from biopsy_gdb_fiber import FiberView
from biopsy_registers import words_of_vector


class Stops:
    """Counts the events after which what was read from the process may be out of date."""

    def __init__(self) -> None:
        self.count = 0
        for name in ("cont", "stop", "exited", "new_thread", "inferior_call", "memory_changed"):
            getattr(gdb.events, name).connect(self._note)

    def _note(self, _event: Any) -> None:
        self.count += 1

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        before = self.count
        yield
        self.count = before


class Host:
    """gdb, for the length of one command. The public methods are the library's callbacks."""

    # In the order of biopsy_callbacks; each returns an int64_t.
    SIGNATURES: Dict[str, Tuple[Any, ...]] = {
        "last_error": (c_void_p, c_size_t),
        "print": (c_int, c_void_p, c_size_t),
        "is_terminal": (),
        "pid": (),
        "stop_count": (),
        "thread_at": (c_size_t,),
        "read_register": (c_int, c_char_p, c_void_p, c_size_t),
        "read_memory": (c_uint64, c_void_p, c_size_t),
        "write_memory": (c_uint64, c_void_p, c_size_t),
        "write_register": (c_int, c_char_p, c_uint64),
        "forget_registers": (),
        "list_breakpoints": (c_void_p, c_size_t),
        "insert_breakpoints": (),
        "resume": (c_int,),
        "core_path": (c_int, c_void_p, c_size_t),
        "show_stack": (c_char_p,),
    }
    # The collector's, and those that a service gets in the ordinary way.
    PASSED_SIGNALS = "SIGPWR SIGXCPU SIG39 SIG40 SIG41 SIGPIPE SIGHUP SIGUSR1 SIGUSR2".split()
    RESULT, MESSAGE, PROGRESS = range(3)

    def __init__(self, stops: Stops, fiber: FiberView) -> None:
        self.selected_level: Optional[int] = None
        self._fiber = fiber
        self.failure = ""
        self._stops = stops
        self._error = ""
        self._inferior = gdb.selected_inferior()
        self._list_threads()
        self._functions = [
            CFUNCTYPE(c_int64, *arguments)(self._guarded(getattr(self, name)))
            for name, arguments in self.SIGNATURES.items()
        ]
        pointers = [ctypes.cast(function, c_void_p) for function in self._functions]
        self.callbacks = (c_void_p * len(pointers))(*pointers)

    def _list_threads(self) -> None:
        self._threads = {each.ptid[1]: each for each in reversed(self._inferior.threads())}

    def _guarded(self, method: Callable[..., int]) -> Callable[..., int]:
        def callback(*arguments: Any) -> int:
            try:
                return method(*arguments)
            except BaseException as error:  # no exception may cross into the library
                self._error = str(error) or "gdb was interrupted."
                return -1

        return callback

    @staticmethod
    def _give(data: bytes, into: int, size: int) -> int:
        ctypes.memmove(into, data, min(len(data), size))
        return min(len(data), size)

    def last_error(self, into: int, size: int) -> int:
        return self._give(self._error.encode(errors="replace"), into, size)

    def print(self, stream: int, text: int, size: int) -> int:
        decoded = ctypes.string_at(text, size).decode(errors="replace")
        if stream == self.MESSAGE:
            self.failure += decoded
        elif stream == self.RESULT:
            gdb.write(decoded)
        else:
            os.write(2, decoded.encode())  # gdb's own streams would page the progress bar
        return 0

    def is_terminal(self) -> int:
        return int(os.isatty(1) and bool(gdb.parameter("style enabled")))

    def pid(self) -> int:
        if any(thread.is_running() for thread in self._threads.values()):
            raise gdb.GdbError("the process is running; stop all of it first, with `interrupt -a`.")
        return 0 if self._has_core() else int(self._inferior.pid)

    def _has_core(self) -> bool:
        return bool(self._inferior.connection and self._inferior.connection.type == "core")

    def core_path(self, of_executable: int, into: int, size: int) -> int:
        if not self._has_core():
            return 0
        found = re.search(r"core dump file:\s*`(.*)',", gdb.execute("info target", to_string=True))
        path = gdb.current_progspace().filename if of_executable else found and found[1]
        return self._give(os.fsencode(path or ""), into, size)

    def show_stack(self, registers: bytes) -> int:
        self.selected_level = self._fiber.show(json.loads(registers))
        return 0

    def stop_count(self) -> int:
        return self._stops.count

    def thread_at(self, index: int) -> int:
        return int(list(self._threads)[index]) if index < len(self._threads) else 0

    def _innermost_frame(self, thread: int) -> "gdb.Frame":
        if gdb.selected_thread() is not self._threads[thread]:
            self._threads[thread].switch()
        return gdb.newest_frame()

    def read_register(self, thread: int, name: bytes, into: int, size: int) -> int:
        frame = self._innermost_frame(thread)
        try:
            value = frame.read_register(name.decode())
        except ValueError:
            return 0
        words = [value] if value.type.sizeof <= 8 else words_of_vector(value)
        data = b"".join((int(word) % 2**64).to_bytes(8, "little") for word in words)
        return self._give(data, into, size)

    def read_memory(self, address: int, into: int, size: int) -> int:
        return self._give(bytes(self._inferior.read_memory(address, size)), into, size)

    def write_memory(self, address: int, data: int, size: int) -> int:
        with self._stops.uncounted():
            self._inferior.write_memory(address, ctypes.string_at(data, size))
        return 0

    def write_register(self, thread: int, name: bytes, value: int) -> int:
        self._innermost_frame(thread).select()
        with _setting("language", "c"):
            gdb.parse_and_eval(f"${name.decode()} = {value:#x}UL")
        return 0

    def forget_registers(self) -> int:
        gdb.execute("maintenance flush register-cache", to_string=True)
        return 0

    def list_breakpoints(self, into: int, size: int) -> int:
        listing = gdb.execute("maintenance info breakpoints", to_string=True)
        return self._give(listing.encode(errors="replace"), into, size)

    def insert_breakpoints(self) -> int:
        listing = gdb.execute("maintenance info breakpoints", to_string=True)
        own = re.search(r"^-\d+ +shlib events .*? (0x[0-9a-f]+)", listing, re.MULTILINE)
        if not own or gdb.parameter("breakpoint always-inserted"):
            return 0
        # No command inserts them, but under this setting a new one brings the others along.
        with _setting("breakpoint always-inserted", "on"), _setting("language", "c"):
            gdb.Breakpoint(f"*{own[1]}", internal=True).delete()
        return 1

    def resume(self, ours: int) -> int:
        name = signal.Signals(ours).name
        events: List[Any] = []
        with contextlib.ExitStack() as undo:
            note = events.append
            gdb.events.stop.connect(note)
            undo.callback(gdb.events.stop.disconnect, note)
            undo.enter_context(_setting("scheduler-locking", "off"))
            undo.enter_context(_setting("print thread-events", "off"))
            undo.enter_context(_setting("suppress-cli-notifications", "on"))
            undo.enter_context(_setting("pagination", "off"))
            undo.enter_context(_unannounced(name))
            undo.enter_context(_signals([name], "stop print pass"))
            undo.enter_context(_signals(self.PASSED_SIGNALS, "nostop noprint pass"))
            while True:
                events.clear()
                gdb.execute("continue", to_string=True)
                self._list_threads()
                stopped_by = getattr(events[-1], "stop_signal", None) if events else None
                if stopped_by != name:
                    return signal.SIGINT if stopped_by == "SIGINT" else 0
                if gdb.parse_and_eval("$_siginfo._sifields._kill.si_pid") == os.getpid():
                    gdb.execute("queue-signal 0")
                    return ours
        return 0


@contextlib.contextmanager
def _unannounced(name: str) -> Iterator[None]:
    """No setting keeps gdb from announcing the signal that we stop the program with, several times
    a second. So its output is held back, and passed on without that line."""
    memory_file = ctypes.CDLL(None).memfd_create(b"output", 1)  # not every Python has its own
    with open(memory_file, "w+b") as held, open(os.dup(1), "wb") as real:
        gdb.flush()
        os.dup2(held.fileno(), 1)
        try:
            yield
        finally:
            gdb.flush()
            os.dup2(real.fileno(), 1)
            held.seek(0)
            real.write(re.sub(rb"\n(Program|Thread .*) received signal %b.*\n" % name.encode(), b"",
                              held.read()))


@contextlib.contextmanager
def _signals(names: List[str], handling: str) -> Iterator[None]:
    rows = [line.split() for line in gdb.execute("info signals", to_string=True).splitlines()]
    gdb.execute(f"handle {' '.join(names)} {handling}", to_string=True)
    try:
        yield
    finally:
        for name, *answers in (row for row in rows if row and row[0] in names):
            words = [word if answer == "Yes" else "no" + word
                     for word, answer in zip(("stop", "print", "pass"), answers)]
            gdb.execute(f"handle {name} {' '.join(words)}", to_string=True)


@contextlib.contextmanager
def _setting(name: str, value: str) -> Iterator[None]:
    earlier = gdb.parameter(name)
    if isinstance(earlier, bool):
        earlier = "on" if earlier else "off"
    gdb.execute(f"set {name} {value}", to_string=True)
    try:
        yield
    finally:
        with contextlib.suppress(gdb.error):  # some cannot be set once the process has exited
            gdb.execute(f"set {name} {earlier}", to_string=True)


@contextlib.contextmanager
def selection_kept(host: Host) -> Iterator[None]:
    """Puts back the thread and frame that the user had selected, unless a fiber now is."""
    thread = gdb.selected_thread()
    level = gdb.selected_frame().level() if thread is not None and thread.is_stopped() else None
    try:
        yield
    finally:
        if host.selected_level is not None:
            thread, level = gdb.selected_thread(), host.selected_level
        if level is not None and thread.is_valid():
            thread.switch()
            frame: Optional[gdb.Frame] = gdb.newest_frame()
            while frame is not None and frame.level() < level:
                frame = frame.older()
            if frame is not None:
                frame.select()
