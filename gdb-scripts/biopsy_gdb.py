"""biopsy's commands in gdb: `source biopsy-gdb.py`, then `biopsy help`.

The commands are in libbiopsy-gdb.so, beside this file, which only registers them.
"""

import contextlib
import ctypes
import functools
import os
import sys
from ctypes import CFUNCTYPE, c_char_p, c_void_p
from typing import Callable, List, Tuple

import gdb

# A sourced script is no module, so gdb does not look beside it for others.
BIOPSY_FOLDER = os.path.dirname(os.path.realpath(__file__))
sys.path.append(BIOPSY_FOLDER)
try:
    import biopsy_gdb_fiber
    import biopsy_gdb_host
finally:
    sys.path.pop()


class BiopsyCommand(gdb.Command):
    def __init__(
        self, name: str, help_text: str, run: Callable[[biopsy_gdb_host.Host, str], int],
        make_host: Callable[[], biopsy_gdb_host.Host],
    ) -> None:
        self.__doc__ = help_text
        self._first_word = "" if name == "biopsy" else name
        self._run = run
        self._make_host = make_host
        super().__init__(name, gdb.COMMAND_DATA, gdb.COMPLETE_FILENAME)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        host = self._make_host()
        with biopsy_gdb_host.selection_kept(host):
            exit_code = self._run(host, f"{self._first_word} {argument}")
        gdb.set_convenience_variable("biopsy_exit_code", exit_code)
        if exit_code != 0:
            raise gdb.GdbError(host.failure.rstrip())


def biopsy_refuse(why: str) -> None:
    gdb.write(f"biopsy: {why}.\nUse the same commands in the shell, with -p PID.\n", gdb.STDERR)


def biopsy_add_commands(folder: str) -> None:
    if not hasattr(gdb, "TargetConnection"):
        return biopsy_refuse(f"this is gdb {gdb.VERSION}, and the plugin needs 12 or later")
    try:
        library = ctypes.CDLL(os.path.join(folder, "libbiopsy-gdb.so"))
    except OSError as error:
        return biopsy_refuse(f"this gdb cannot load the plugin: {error}")
    library.biopsy_new_session.restype = c_void_p
    session = c_void_p(library.biopsy_new_session())
    make_host = functools.partial(biopsy_gdb_host.Host,
                                  biopsy_gdb_host.Stops(), biopsy_gdb_fiber.FiberView())

    def run(host: biopsy_gdb_host.Host, line: str) -> int:
        return int(library.biopsy_run(session, host.callbacks, os.fsencode(line)))

    groups: List[Tuple[bytes, ...]] = []
    library.biopsy_each_group(CFUNCTYPE(None, c_char_p, c_char_p)(lambda *it: groups.append(it)))
    BiopsyCommand("biopsy", "Inspect a Ruby or Crystal process; see biopsy help.", run, make_host)
    with contextlib.suppress(gdb.error):
        gdb.execute("alias -a he = help")  # "heap" would make it ambiguous
    for word, help_text in groups:
        # Leave alone a word that is, or abbreviates, a command of gdb or another extension.
        if not gdb.execute(f"complete {word.decode()}", to_string=True):
            BiopsyCommand(word.decode(), help_text.decode(), run, make_host)


biopsy_add_commands(BIOPSY_FOLDER)
