"""What the benchmarks share: running a command for its time and memory, and printing tables."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BIOPSY = ROOT / "build" / "biopsy"

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    seconds: float
    peak_bytes: int
    cpu_seconds: float


class Run:
    """A command that runs meanwhile."""

    def __init__(self, command: Command, output: Optional[Path] = None) -> None:
        self.start = time.perf_counter()
        with open(output or os.devnull, "wb") as file:
            self.process = subprocess.Popen(command, stdout=file)

    def finish(self) -> Cost:
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.process.returncode != 0:
            raise SystemExit(f"{self.process.args!r} ended with {self.process.returncode}")
        return Cost(time.perf_counter() - self.start, usage.ru_maxrss * 1024,
                    usage.ru_utime + usage.ru_stime)


def cost_of(command: Command, runs: int = 1) -> Cost:
    """The quickest of `runs` runs."""
    return min((Run(command).finish() for _ in range(runs)), key=lambda cost: cost.seconds)


def describe_slowdown(ratios: Sequence[float]) -> str:
    """The mean of times with a tool over times without, and its standard error."""
    return f"{mean(ratios) - 1:.1%} ± {stdev(ratios) / len(ratios) ** 0.5:.1%}"


def gdb_command(gdb: str, pid: str) -> Command:
    return [gdb, "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
