#!/usr/bin/env python3
"""Measures how much `heap track` slows a loop of JSON.parse, while it runs and afterwards."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import BIOPSY, ROOT, print_header, print_row

SECONDS = 0.5


def start(program: Path) -> "subprocess.Popen[str]":
    return subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def parsed(target: "subprocess.Popen[str]") -> int:
    assert target.stdin and target.stdout
    print(file=target.stdin, flush=True)
    return int(target.stdout.readline())


def time_per_document(target: "subprocess.Popen[str]") -> float:
    before, began = parsed(target), time.perf_counter()
    time.sleep(SECONDS)
    count = parsed(target) - before
    return (time.perf_counter() - began) / count


def time_tracked(target: "subprocess.Popen[str]", flags: list[str]) -> tuple[float, float]:
    """Also gives the samples a second."""
    with subprocess.Popen([BIOPSY, "heap", "track", "-p", str(target.pid), "-d", f"{3 * SECONDS}",
                           "--json", "--quiet", *flags], stdout=subprocess.PIPE) as tracker:
        time.sleep(1.5 * SECONDS)
        seconds = time_per_document(target)
        report = json.loads(tracker.communicate()[0])
    return seconds, report["samples"] / report["duration_ms"] * 1000


def measure(name: str, program: Path, runs: int) -> None:
    rows = []
    # Each process is its own baseline, since two of one program can differ by a tenth.
    for _ in range(runs):
        target = start(program)
        try:
            time_per_document(target)
            baseline = time_per_document(target)
            sampled, rate = time_tracked(target, [])
            after = time_per_document(target)
            every, _ = time_tracked(target, ["--every"])
            rows.append((sampled / baseline, rate, every / baseline, after / baseline))
        finally:
            target.kill()
            target.wait()
    sampled, rate, every, after = (median(column) for column in zip(*rows))
    print_row(name, f"{sampled:.2f}×", f"{rate:,.0f}", f"{every:.1f}×", f"{after:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    print_header("collector", "while sampled", "samples a second", "with --every", "afterwards")
    builds: dict[str, list[str]] = {"shared": [], "static": ["--static"]}
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in builds.items():
            program = Path(folder) / name
            source = ROOT / "bench" / "parse_json.cr"
            subprocess.run([options.crystal, "build", "--release", *flags, "-o", program, source],
                           check=True, stderr=subprocess.DEVNULL)
            measure(name, program, options.runs)


if __name__ == "__main__":
    main()
