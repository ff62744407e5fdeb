#!/usr/bin/env python3
"""Measures what sampling a Ruby stack 100 deep at 1,000 Hz costs, beside rbspy."""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import BIOPSY, ROOT, Command, print_header, print_row

RATE = 1000


@dataclass
class Trial:
    taken: float  # of the samples that were due
    slowdown: float
    cpu_per_sample: float


def progress(target: "subprocess.Popen[str]") -> tuple[float, float]:
    assert target.stdout
    target.send_signal(signal.SIGUSR1)
    clock, rounds = target.stdout.readline().split()
    return float(clock), float(rounds)


def time_per_round(target: "subprocess.Popen[str]", seconds: float) -> float:
    began, before = progress(target)
    time.sleep(seconds)
    ended, after = progress(target)
    return (ended - began) / (after - before)


def trial(target: "subprocess.Popen[str]", command: Command, folded: Path, seconds: int) -> Trial:
    """The tool's CPU time includes its start and its report."""
    folded.unlink(missing_ok=True)
    alone = time_per_round(target, seconds / 4)
    tool = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(seconds / 4)
    sampled = time_per_round(target, seconds / 2)
    _, status, usage = os.wait4(tool.pid, 0)
    tool.returncode = os.waitstatus_to_exitcode(status)
    if tool.returncode != 0:
        raise SystemExit(f"{command} ended with {tool.returncode}")
    alone = (alone + time_per_round(target, seconds / 4)) / 2
    samples = sum(int(line.split()[-1]) for line in folded.read_text().splitlines())
    return Trial(samples / (RATE * seconds), sampled / alone - 1,
                 (usage.ru_utime + usage.ru_stime) / samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rbspy", type=Path, help="the peer's executable")
    parser.add_argument("--ruby", default="ruby")
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [options.ruby, ROOT / "bench" / "deep_stack.rb"], stdout=subprocess.PIPE,
            text=True) as target:
        try:
            assert target.stdout
            target.stdout.readline()
            folded = Path(folder) / "stacks.folded"
            shared = ["--pid", str(target.pid), "--rate", str(RATE),
                      "--duration", str(options.seconds)]
            tools: dict[str, Command] = {"biopsy": [BIOPSY, "profile", *shared, "-o", folded]}
            if options.rbspy:
                tools["rbspy --nonblocking"] = [
                    options.rbspy, "record", *shared, "--nonblocking", "--silent", "--format",
                    "collapsed", "--file", folded, "--raw-file", Path(folder) / "raw.gz"]
            trials: dict[str, list[Trial]] = {name: [] for name in tools}
            for _ in range(options.runs):
                for name, command in tools.items():
                    trials[name].append(trial(target, command, folded, options.seconds))
        finally:
            target.kill()

    print_header("tool", "samples taken", "target slowed by", "CPU a sample", "against biopsy")
    ours = median(each.cpu_per_sample for each in trials["biopsy"])
    for name, runs in trials.items():
        cpu = median(each.cpu_per_sample for each in runs)
        print_row(name, f"{median(each.taken for each in runs):.1%}",
                  f"{median(each.slowdown for each in runs):.1%}", f"{cpu * 1e6:.0f} µs",
                  f"{cpu / ours:.1f}x")


if __name__ == "__main__":
    main()
