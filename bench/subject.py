"""The programs that benchmarks inspect: building one, talking to it, and timing its work."""

import os
import subprocess
import time
from pathlib import Path
from typing import TypeVar

from measure import ROOT, Command

Same = TypeVar("Same")


def build_crystal(compiler: str, source: str, folder: Path, *flags: str) -> Path:
    """`source` is relative to the project. A program that is already in `folder` is kept."""
    program = folder / "".join([Path(source).stem, *flags])
    if not program.exists():
        subprocess.run([compiler, "build", *flags, "-o", program, ROOT / source], check=True)
    return program


class Subject:
    """A program that answers each line of input with one line. It is killed after the `with`."""

    def __init__(self, command: Command) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)
        self.pid = str(self.process.pid)

    def __enter__(self: Same) -> Same:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def ask(self, line: str = "") -> str:
        print(line, file=self.process.stdin, flush=True)
        return self.read()

    def take_stall(self) -> float:
        """Of one that answers with its longest stall since it was last asked, in milliseconds."""
        time.sleep(0.05)  # lets it record a stall that has just ended
        return float(self.ask())

    def progress(self) -> tuple[float, float]:
        """Of one that answers with its clock and the rounds of work that it has done."""
        clock, rounds = map(float, self.ask().split())
        return clock, rounds


class Twins:
    """A busy target, and a control of the same program on the same processor.

    A virtual processor's speed drifts by more than a good tool costs, and drifts alike for both.
    """

    def __init__(self, command: Command) -> None:
        pinned: Command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
        self.both = [Subject(pinned), Subject(pinned)]
        self.pid = self.both[0].pid

    def __enter__(self: Same) -> Same:
        return self

    def __exit__(self, *exception: object) -> None:
        for each in self.both:
            each.__exit__()

    def time_per_round(self, seconds: float) -> float:
        """The target's, as a multiple of the control's."""
        starts = [each.progress() for each in self.both]
        time.sleep(seconds)
        ends = [each.progress() for each in self.both]
        target, control = ((end[0] - start[0]) / (end[1] - start[1])
                           for start, end in zip(starts, ends))
        return target / control
