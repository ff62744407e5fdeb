#!/usr/bin/env python3
"""Measures what Crystal's tracing costs a program while biopsy has it on, and afterwards."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from measure import BIOPSY, print_header, print_row
from subject import Twins, build_crystal

SECONDS = 0.5


def switch(pid: str, *words: str) -> float:
    """Gives the pause in milliseconds."""
    answer = subprocess.check_output([BIOPSY, "tracing", *words, "-p", pid, "--json"])
    return float(json.loads(answer)["pause_ms"])


def measure(program: Path, sections: str, runs: int) -> None:
    rows = []
    for _ in range(runs):
        with Twins([program]) as target:
            target.time_per_round(SECONDS)
            before = target.time_per_round(SECONDS)
            pause = switch(target.pid, "on", sections, "--to", f"{program}.log", "--force")
            during = target.time_per_round(SECONDS)
            switch(target.pid, "off")
            rows.append((during / before, target.time_per_round(SECONDS) / before, pause))
    during, after, pause = (median(column) for column in zip(*rows))
    print_row(sections, f"{during:.2f}×", f"{after:.2f}×", f"{pause:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", required=True, help="the compiler, 1.14 or later")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    print_header("sections", "time while on", "afterwards", "pause to switch on")
    with tempfile.TemporaryDirectory() as folder:
        program = build_crystal(options.crystal, "bench/parse_json.cr", Path(folder), "--release",
                                "-Dtracing")
        for sections in ("sched", "sched,gc"):
            measure(program, sections, options.runs)


if __name__ == "__main__":
    main()
