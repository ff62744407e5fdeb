#!/usr/bin/env python3
"""Measures `heap summary -p PID` on a Ruby against its own ObjectSpace.dump_all to /dev/null."""

import argparse
import json
import subprocess
from statistics import median

from measure import BIOPSY, ROOT, Command, cost_of, print_header, print_row
from subject import Subject

RUNS = 5


def measure(ruby: str, count: int) -> None:
    with Subject([ruby, ROOT / "bench/hoard.rb", str(count)]) as target:
        version = target.read()
        command: Command = [BIOPSY, "heap", "summary", "-q", "-p", target.pid, "--max-pause", "1s"]
        # In turns, so that whatever else the machine does falls on both.
        dumps, costs = [], []
        for _ in range(RUNS):
            dumps.append(float(target.ask()))
            costs.append(cost_of(command))
        objects = json.loads(subprocess.check_output([*command, "--json"]))["reachable"]["objects"]
    ours, theirs = median(cost.seconds for cost in costs), median(dumps)
    print_row(version, f"{objects:,}", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}",
              f"{max(cost.peak_bytes for cost in costs) / objects:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rubies", nargs="*", default=["ruby"])
    parser.add_argument("--count", type=int, default=3_000_000, help="the number of objects")
    options = parser.parse_args()
    print_header("Ruby", "objects", "PID to summary", "`dump_all`", "ratio", "bytes an object")
    for ruby in options.rubies:
        measure(ruby, options.count)


if __name__ == "__main__":
    main()
