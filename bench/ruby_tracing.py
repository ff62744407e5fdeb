#!/usr/bin/env python3
"""Measures a Ruby's throughput before, during and after `tracing on alloc`."""

import argparse
import subprocess
from statistics import median

from measure import BIOPSY, ROOT, print_header, print_row
from subject import Subject

# Rounds a second of the process's own CPU time, which a busy machine changes little.
MEASURE = ("c = -> { Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) }; "
           "n, t = $rounds, c.call; sleep 0.2; ($rounds - n) / (c.call - t)")


def throughput(target: Subject) -> float:
    return median(float(target.ask(MEASURE).removeprefix("=> ")) for _ in range(3))


def flip(target: Subject, word: str) -> None:
    subprocess.run([BIOPSY, "tracing", word, "-p", target.pid], check=True, capture_output=True)


def measure(ruby: str, runs: int) -> None:
    rows = []
    for _ in range(runs):
        with Subject([ruby, ROOT / "tests/programs/untraced.rb"]) as target:
            target.read()
            version = target.ask("busy; RUBY_VERSION").strip('=> "')
            before = throughput(target)
            flip(target, "on")
            during = throughput(target)
            flip(target, "off")
            rows.append((during / before, throughput(target) / before))
    print_row(version, *(f"{median(column):.2f}" for column in zip(*rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rubies", nargs="*", default=["ruby"], help="paths of interpreters")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print_header("Ruby", "throughput while on", "after `off`")
    for ruby in options.rubies:
        measure(ruby, options.runs)


if __name__ == "__main__":
    main()
