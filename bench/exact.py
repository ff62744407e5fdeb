#!/usr/bin/env python3
"""Measures how much `profile --exact` slows work that is nearly all calls, beside ruby-prof."""

import argparse
import shlex
import signal
import subprocess

from measure import BIOPSY, ROOT, print_header, print_row


def seconds(target: "subprocess.Popen[str]", how: str) -> float:
    assert target.stdin and target.stdout
    print(how, file=target.stdin, flush=True)
    return float(target.stdout.readline())


def seconds_profiled(target: "subprocess.Popen[str]", *options: str) -> float:
    with subprocess.Popen([BIOPSY, "profile", "--exact", "-q", "-d", "5m", "-p", str(target.pid),
                           *options], stdout=subprocess.DEVNULL) as profiler:
        try:
            return seconds(target, "hooked")
        finally:
            profiler.send_signal(signal.SIGINT)


def measure(ruby: list[str]) -> None:
    has_peer = subprocess.run([*ruby, "-rruby-prof", "-e0"], capture_output=True).returncode == 0
    with subprocess.Popen([*ruby, ROOT / "bench/calls.rb"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        assert target.stdout
        version = target.stdout.readline().strip()
        before = seconds(target, "plain")
        times = [seconds_profiled(target),
                 seconds_profiled(target, "--focus", "Basket#never_called"),
                 seconds(target, "plain")]
        peer = f"{seconds(target, 'ruby-prof') / before:.1f}" if has_peer else "not installed"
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
