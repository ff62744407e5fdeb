#!/usr/bin/env python3
"""Measures how much `watch` slows a busy Ruby, against the same process left alone."""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import BIOPSY, ROOT, Run, describe_slowdown, print_header, print_row
from subject import Twins

WAYS: dict[str, list[str]] = {
    "watch --no-fibers": ["--no-fibers"],
    "watch": [],
    "watch --time": ["--time", "Object#serve"],
}


@dataclass
class Trial:
    time_ratio: float
    stopped: float  # the share of the time; unlike the slowdown, it is free of the machine's noise
    cpu: float


def trial(ruby: str, flags: list[str], seconds: int, readings: Path) -> Trial:
    with Twins([ruby, ROOT / "bench/deep_stack.rb"]) as target:
        alone = target.time_per_round(seconds / 2)
        tool = Run([BIOPSY, "watch", "-p", target.pid, "-d", str(seconds), "--json", "-q", *flags],
                   readings)
        watched = target.time_per_round(seconds)
        cpu = tool.finish().cpu_seconds
        alone = (alone + target.time_per_round(seconds / 2)) / 2
    pause = sum(json.loads(line)["pause_ms"] for line in readings.read_text().splitlines()) / 1000
    return Trial(watched / alone, pause / seconds, cpu / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()

    print_header("command", "target slowed by", "stopped", "biopsy's CPU")
    with tempfile.NamedTemporaryFile() as readings:
        for name, flags in WAYS.items():
            runs = [trial(options.ruby, flags, options.seconds, Path(readings.name))
                    for _ in range(options.runs)]
            print_row(f"`{name}`", describe_slowdown([each.time_ratio for each in runs]),
                      f"{median(each.stopped for each in runs):.3%}",
                      f"{median(each.cpu for each in runs):.2%}")


if __name__ == "__main__":
    main()
