#!/usr/bin/env python3
"""Measures how much `heap track` slows a loop of JSON.parse, while it runs and afterwards."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import BIOPSY, describe_slowdown, print_header, print_row
from subject import Twins, build_crystal

SECONDS = 0.5


def time_tracked(target: Twins, *flags: str) -> tuple[float, float]:
    """Also gives the samples a second."""
    with subprocess.Popen([BIOPSY, "heap", "track", "-p", target.pid, "-d", f"{2 * SECONDS}",
                           "--json", "--quiet", *flags], stdout=subprocess.PIPE) as tracker:
        time.sleep(SECONDS)
        seconds = target.time_per_round(SECONDS)
        report = json.loads(tracker.communicate()[0])
    return seconds, report["samples"] / report["duration_ms"] * 1000


def measure(name: str, program: Path, runs: int) -> None:
    rows = []
    # Each process is its own baseline, since two of one program can differ by a tenth.
    for _ in range(runs):
        with Twins([program]) as target:
            target.time_per_round(SECONDS)
            baseline = target.time_per_round(SECONDS)
            sampled, rate = time_tracked(target)
            after = target.time_per_round(SECONDS)
            every, _ = time_tracked(target, "--every")
        rows.append((sampled / baseline, rate, every / baseline, after / baseline))
    sampled_ratios, rates, every_ratios, after_ratios = zip(*rows)
    print_row(name, describe_slowdown(sampled_ratios), f"{median(rates):,.0f}",
              f"{median(every_ratios):.1f}×", describe_slowdown(after_ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    parser.add_argument("--runs", type=int, default=12)
    options = parser.parse_args()
    print_header("collector", "slowed while sampled", "samples a second", "time with `--every`",
                 "slowed afterwards")
    builds: dict[str, list[str]] = {"shared": [], "static": ["--static"]}
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in builds.items():
            measure(name, build_crystal(options.crystal, "bench/parse_json.cr", Path(folder),
                                        "--release", *flags), options.runs)


if __name__ == "__main__":
    main()
