#!/usr/bin/env python3
"""Measures how much `profile` slows a Crystal program that computes 100 frames deep."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from measure import BIOPSY, describe_slowdown, print_header, print_row
from subject import build_crystal

MILLIONS = "400"


def run_alone(program: Path) -> float:
    return float(subprocess.check_output([program, "timed", MILLIONS]))


def run_sampled(program: Path, rate: int, by_stops: bool) -> tuple[float, float]:
    """The seconds that the work took, and the samples for each of them."""
    lines = subprocess.check_output(
        [BIOPSY, "profile", "--quiet", "--json", "--rate", str(rate), "--", program, "timed",
         MILLIONS], env={**os.environ, "BIOPSY_NO_PERF_EVENTS": "1" if by_stops else ""},
        stderr=subprocess.STDOUT, text=True).splitlines()
    seconds = float(lines[0])
    return seconds, json.loads(lines[-1])["samples"] / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = build_crystal(options.crystal, "tests/programs/hotspots.cr", Path(folder),
                                "--release")
        print_header("by", "rate", "target slowed by", "samples a second")
        for by_stops in (False, True):
            for rate in (100, 1000):
                pairs = [(run_alone(program), *run_sampled(program, rate, by_stops))
                         for _ in range(options.runs)]
                print_row("stops" if by_stops else "perf events", f"{rate:,} Hz",
                          describe_slowdown([sampled / alone for alone, sampled, _ in pairs]),
                          f"{median(taken for _, _, taken in pairs):,.0f}")


if __name__ == "__main__":
    main()
