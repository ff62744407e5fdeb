#!/usr/bin/env python3
"""Measures what sampling a Ruby stack 100 deep at 1,000 Hz costs, beside rbspy."""

import argparse
import os
import signal
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import BIOPSY, ROOT, Command, Run, describe_slowdown, print_header, print_row
from subject import Twins

RATE = 1000


@dataclass
class Trial:
    taken: float  # of the samples that were due
    time_ratio: float
    cpu_per_sample: float


def trial(twins: Twins, command: Command, folded: Path, seconds: int) -> Trial:
    """The tool's CPU time includes its start and its report."""
    folded.unlink(missing_ok=True)
    before = twins.time_per_round(seconds / 4)
    tool = Run(command)
    time.sleep(seconds / 4)
    sampled = twins.time_per_round(seconds / 2)
    tool.finish()
    alone = (before + twins.time_per_round(seconds / 4)) / 2

    # A CPU profile takes no sample while the target waits for its twin, so the twin is suspended.
    folded.unlink()
    control = int(twins.both[1].pid)
    os.kill(control, signal.SIGSTOP)
    cpu = Run(command).finish().cpu_seconds
    os.kill(control, signal.SIGCONT)
    samples = sum(int(line.split()[-1]) for line in folded.read_text().splitlines())
    return Trial(samples / (RATE * seconds), sampled / alone, cpu / samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rbspy", type=Path, help="the peer's executable")
    parser.add_argument("--ruby", default="ruby")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Twins(
            [options.ruby, ROOT / "bench/deep_stack.rb"]) as target:
        folded = Path(folder) / "stacks.folded"
        shared = ["--pid", target.pid, "--rate", str(RATE), "--duration", str(options.seconds)]
        tools: dict[str, Command] = {"biopsy": [BIOPSY, "profile", "-q", *shared, "-o", folded]}
        if options.rbspy:
            tools["rbspy --nonblocking"] = [
                options.rbspy, "record", *shared, "--nonblocking", "--silent", "--format",
                "collapsed", "--file", folded, "--raw-file", Path(folder) / "raw.gz"]
        trials: dict[str, list[Trial]] = {name: [] for name in tools}
        for _ in range(options.runs):
            for name, command in tools.items():
                trials[name].append(trial(target, command, folded, options.seconds))

    print_header("tool", "samples taken", "target slowed by", "CPU a sample", "against biopsy")
    ours = median(each.cpu_per_sample for each in trials["biopsy"])
    for name, runs in trials.items():
        cpu = median(each.cpu_per_sample for each in runs)
        print_row(name, f"{median(each.taken for each in runs):.1%}",
                  describe_slowdown([each.time_ratio for each in runs]), f"{cpu * 1e6:.0f} µs",
                  f"{cpu / ours:.1f}x")


if __name__ == "__main__":
    main()
