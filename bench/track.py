#!/usr/bin/env python3
"""Measures how much `heap track` slows a loop of JSON.parse, while it runs and afterwards."""

import argparse
import json
import signal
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


def time_alone(target: "subprocess.Popen[str]") -> float:
    """Of a process that is otherwise kept suspended, so that two never compete."""
    target.send_signal(signal.SIGCONT)
    seconds = time_per_document(target)
    target.send_signal(signal.SIGSTOP)
    return seconds


def time_tracked(target: "subprocess.Popen[str]", flags: list[str]) -> tuple[float, float]:
    """Also gives the samples a second."""
    target.send_signal(signal.SIGCONT)
    with subprocess.Popen([BIOPSY, "heap", "track", "-p", str(target.pid), "-d", f"{3 * SECONDS}",
                           "--json", "--quiet", *flags], stdout=subprocess.PIPE) as tracker:
        time.sleep(1.5 * SECONDS)
        seconds = time_per_document(target)
        report = json.loads(tracker.communicate()[0])
    target.send_signal(signal.SIGSTOP)
    return seconds, report["samples"] / report["duration_ms"] * 1000


def measure(name: str, program: Path, runs: int) -> None:
    target, untouched = start(program), start(program)
    try:
        time_alone(target)
        time_alone(untouched)
        rows = []
        # In turns, so that whatever else the machine does falls on both.
        for _ in range(runs):
            baseline = time_alone(untouched)
            sampled, rate = time_tracked(target, [])
            after = time_alone(target)
            every, _ = time_tracked(target, ["--every"])
            rows.append((sampled / baseline, rate, every / baseline, after / baseline))
    finally:
        for process in (target, untouched):
            process.kill()
            process.wait()
    sampled, rate, every, after = (median(column) for column in zip(*rows))
    print_row(name, f"{sampled:.2f}×", f"{rate:,.0f}", f"{every:.1f}×", f"{after:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crystal", default="crystal", help="the compiler")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    print_header("collector", "while sampled", "samples a second", "with --every", "afterwards")
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in (("shared", []), ("static", ["--static"])):
            program = Path(folder) / name
            subprocess.run([options.crystal, "build", "--release", *flags, "-o", program,
                            ROOT / "bench" / "parse_json.cr"], check=True)
            measure(name, program, options.runs)


if __name__ == "__main__":
    main()
