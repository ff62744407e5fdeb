#!/usr/bin/env python3
"""Measures how much `watch` slows a busy Ruby, against the same process left alone."""

import argparse
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from statistics import median

from measure import BIOPSY, ROOT, print_header, print_row

WAYS: dict[str, list[str]] = {
    "watch --no-fibers": ["--no-fibers"],
    "watch": [],
    "watch --time": ["--time", "work"],
}


@dataclass
class Trial:
    slowdown: float
    stopped: float  # the share of the time; unlike the slowdown, it is free of the machine's noise
    cpu: float


def time_per_round(target: "subprocess.Popen[str]", seconds: float) -> float:
    def progress() -> list[float]:
        assert target.stdout
        target.send_signal(signal.SIGUSR1)
        return [float(word) for word in target.stdout.readline().split()]

    began, before = progress()
    time.sleep(seconds)
    ended, after = progress()
    return (ended - began) / (after - before)


def trial(ruby: str, flags: list[str], seconds: int) -> Trial:
    """Each has a new target, since --time leaves a process slower."""
    with subprocess.Popen([ruby, ROOT / "bench" / "deep_stack.rb"], stdout=subprocess.PIPE,
                          text=True) as target:
        try:
            assert target.stdout
            target.stdout.readline()
            alone = time_per_round(target, seconds / 2)
            tool = subprocess.Popen(
                [str(BIOPSY), "watch", "-p", str(target.pid), "-d", str(seconds), "--json", "-q",
                 *flags], stdout=subprocess.PIPE, text=True)
            watched = time_per_round(target, seconds)
            assert tool.stdout
            pause = sum(json.loads(line)["pause_ms"] for line in tool.stdout) / 1000
            _, status, usage = os.wait4(tool.pid, 0)
            tool.returncode = os.waitstatus_to_exitcode(status)
            if tool.returncode != 0:
                raise SystemExit(f"watch {flags} ended with {tool.returncode}")
            if "--time" not in flags:
                alone = (alone + time_per_round(target, seconds / 2)) / 2
        finally:
            target.kill()
    return Trial(watched / alone - 1, pause / seconds, (usage.ru_utime + usage.ru_stime) / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    print_header("command", "target slowed by", "lowest to highest", "stopped", "biopsy's CPU")
    for name, flags in WAYS.items():
        runs = [trial(options.ruby, flags, options.seconds) for _ in range(options.runs)]
        slowdowns = [each.slowdown for each in runs]
        print_row(name, f"{median(slowdowns):.1%}", f"{min(slowdowns):.1%} to {max(slowdowns):.1%}",
                  f"{median(each.stopped for each in runs):.3%}",
                  f"{median(each.cpu for each in runs):.2%}")


if __name__ == "__main__":
    main()
