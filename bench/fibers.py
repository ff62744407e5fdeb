#!/usr/bin/env python3
"""Measures `fibers` on Crystal programs: against gdb's attach, and as the fibers multiply."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import BIOPSY, Command, gdb_command, print_header, print_row
from subject import Subject, build_crystal

RUNS = 7


def time_and_stall(target: Subject, command: Command) -> tuple[float, float]:
    target.take_stall()
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    milliseconds = (time.perf_counter() - start) * 1000
    return milliseconds, target.take_stall()


def measure(program: Path, count: int, gdb: str) -> None:
    with Subject([program, str(count)]) as target:
        ours: Command = [BIOPSY, "fibers", "-p", target.pid]
        peer: Command = [*gdb_command(gdb, target.pid), "-ex", "bt"]
        # In turns, so that whatever else the machine does falls on both.
        runs = [(*time_and_stall(target, ours), *time_and_stall(target, peer)) for _ in range(RUNS)]
        pauses = [json.loads(subprocess.check_output([*ours, "--json", "-c", "1"]))["pause_ms"]
                  for _ in range(3)]
        summaries = [time_and_stall(target, [BIOPSY, "heap", "summary", "-p", target.pid])
                     for _ in range(RUNS)]
    heap_stall = median(stall for _, stall in summaries)
    our_time, our_stall, gdb_time, gdb_stall = (median(column) for column in zip(*runs))
    print_row(f"{count:,}", f"{our_time:.0f} ms", f"{our_time / gdb_time:.2f}",
              f"{median(pauses):.1f} ms", f"{our_stall:.1f} ms", f"{our_stall / gdb_stall:.3f}",
              f"{gdb_time:.0f} ms, {gdb_stall:.0f} ms", f"{heap_stall:.1f} ms",
              f"{heap_stall / gdb_stall:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    parser.add_argument("--gdb", default="gdb", help="gdb's executable")
    parser.add_argument("--counts", type=int, nargs="*", default=[30, 300, 3000, 10000, 30000],
                        help="the numbers of fibers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = build_crystal(options.crystal, "bench/crowd.cr", Path(folder))
        print_header("fibers", "time", "of gdb's", "pause reported", "longest stall", "of gdb's",
                     "gdb's time and stall", "stall of `heap summary`", "of gdb's")
        for count in options.counts:
            measure(program, count, options.gdb)


if __name__ == "__main__":
    main()
