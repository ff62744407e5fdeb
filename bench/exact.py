#!/usr/bin/env python3
"""Measures how much `profile --exact` slows work that is nearly all calls, beside ruby-prof, and
how that work then compares with a twin's that was never profiled."""

import argparse
import os
import shlex
import signal
import subprocess
import time
from statistics import median

from measure import BIOPSY, ROOT, Command, Run, print_header, print_row
from subject import Subject

PAIRS = 15


def seconds_profiled(target: Subject, *options: str) -> float:
    profiler = Run([BIOPSY, "profile", "--exact", "--skip-check", "jit", "-q", "-d", "5m", "-p",
                    target.pid, *options])
    try:
        return float(target.ask("hooked"))
    finally:
        profiler.process.send_signal(signal.SIGINT)
        profiler.finish()


def measure(ruby: list[str]) -> None:
    has_peer = subprocess.run([*ruby, "-rruby-prof", "-e0"], capture_output=True).returncode == 0
    # On one processor and in turns, so that its drift is the same for both.
    command: Command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *ruby,
                        ROOT / "bench/calls.rb"]
    with Subject(command) as target, Subject(command) as twin:
        version = target.read()
        twin.read()

        def over_twin() -> float:
            return median(float(target.ask()) / float(twin.ask()) for _ in range(PAIRS))

        at_first = over_twin()
        before = float(target.ask())
        times = [seconds_profiled(target),
                 seconds_profiled(target, "--focus", "Basket#never_called")]
        time.sleep(1)
        afterwards = over_twin()
        peer = f"{float(target.ask('ruby-prof')) / before:.1f}" if has_peer else "not installed"
    print_row(" ".join([version, *ruby[1:]]), *(f"{each / before:.1f}" for each in times), peer,
              f"{at_first:.2f}", f"{afterwards:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rubies", nargs="*", default=["ruby"],
                        help="interpreters, each with its flags: 'ruby --yjit'")
    rubies = parser.parse_args().rubies
    print_header("Ruby", "times slower with --exact", "outside a focus", "ruby-prof",
                 "over a twin, before", "a second after")
    for ruby in rubies:
        measure(shlex.split(ruby))


if __name__ == "__main__":
    main()
