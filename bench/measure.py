"""What the benchmarks share: running a command for its time and memory, and printing tables."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BIOPSY = ROOT / "build" / "biopsy"

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def cost_of(command: Command, runs: int = 1) -> Cost:
    """The quickest of `runs` runs."""
    costs = []
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise SystemExit(f"{command} ended with {process.returncode}")
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss * 1024))
    return min(costs, key=lambda cost: cost.seconds)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
