#!/usr/bin/env python3
"""Measures `heap summary -p PID` on a Crystal program against one GC.collect of the same heap,
and the memory of `heap dump` against the program's."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from measure import BIOPSY, Command, cost_of, print_header, print_row
from subject import Subject, build_crystal

RUNS = 21


def measure(program: Path, count: int) -> None:
    with Subject([program, str(count)]) as target:
        target.ask()
        command: Command = [BIOPSY, "heap", "summary", "-q", "-p", target.pid]
        # In turns, so that whatever else the machine does falls on both.
        collections, costs = [], []
        for _ in range(RUNS):
            target.ask()  # the first after a copy also pays for page faults
            collections.append(float(target.ask()))
            costs.append(cost_of(command))
        heap = json.loads(subprocess.check_output([*command, "--json"]))["reachable"]
        pages = int(Path(f"/proc/{target.pid}/statm").read_text().split()[1])
        dump = cost_of([BIOPSY, "heap", "dump", program.with_name(f"{count}.json.zst"), "-q",
                        "-p", target.pid])
    ours, theirs = median(cost.seconds for cost in costs) * 1000, median(collections)
    print_row(f"{heap['objects']:,}", f"{heap['bytes'] / 2**20:.0f} MiB", f"{ours:.0f} ms",
              f"{theirs:.0f} ms", f"{ours / theirs:.1f}",
              f"{max(cost.peak_bytes for cost in costs) / 2**20:.0f} MiB",
              f"{pages * os.sysconf('SC_PAGE_SIZE') / 2**20:.0f} MiB",
              f"{dump.peak_bytes / 2**20:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    parser.add_argument("--counts", type=int, nargs="*", default=[3_000_000, 10_000_000],
                        help="the numbers of objects")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = build_crystal(options.crystal, "bench/hoard.cr", Path(folder))
        print_header("objects", "their size", "PID to summary", "GC.collect", "ratio",
                     "peak memory", "program's memory", "peak of `heap dump`")
        for count in options.counts:
            measure(program, count)


if __name__ == "__main__":
    main()
