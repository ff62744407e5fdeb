#!/usr/bin/env python3
"""Measures how much `profile --exact` slows work that is nearly all calls, beside ruby-prof."""

import argparse
import shlex
import signal
import subprocess

from measure import BIOPSY, ROOT, Run, print_header, print_row
from subject import Subject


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
    with Subject([*ruby, ROOT / "bench/calls.rb"]) as target:
        version = target.read()
        before = float(target.ask())
        times = [seconds_profiled(target),
                 seconds_profiled(target, "--focus", "Basket#never_called"),
                 float(target.ask())]
        peer = f"{float(target.ask('ruby-prof')) / before:.1f}" if has_peer else "not installed"
    print_row(" ".join([version, *ruby[1:]]), *(f"{time / before:.1f}" for time in times), peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rubies", nargs="*", default=["ruby"],
                        help="interpreters, each with its flags: 'ruby --yjit'")
    rubies = parser.parse_args().rubies
    print_header("Ruby", "times slower with --exact", "outside a focus", "afterwards", "ruby-prof")
    for ruby in rubies:
        measure(shlex.split(ruby))


if __name__ == "__main__":
    main()
