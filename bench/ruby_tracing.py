#!/usr/bin/env python3
"""Measures a Ruby's throughput before, during and after `tracing on alloc`."""

import argparse
import subprocess
import time
from statistics import median

from measure import BIOPSY, ROOT, print_header, print_row

# Rounds a second of the process's own CPU time, which a busy machine changes little.
MEASURE = ("c = -> { Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) }; "
           "n, t = $rounds, c.call; sleep 0.4; ($rounds - n) / (c.call - t)")


def evaluate(target: "subprocess.Popen[str]", code: str) -> str:
    assert target.stdin and target.stdout
    print(code, file=target.stdin, flush=True)
    return target.stdout.readline().removeprefix("=> ")


def throughput(target: "subprocess.Popen[str]") -> float:
    return median(float(evaluate(target, MEASURE)) for _ in range(3))


def flip(target: "subprocess.Popen[str]", word: str) -> float:
    began = time.perf_counter()
    subprocess.run([BIOPSY, "tracing", word, "-p", str(target.pid)], check=True,
                   capture_output=True)
    return time.perf_counter() - began


def measure(ruby: str) -> None:
    with subprocess.Popen([ruby, ROOT / "tests/programs/untraced.rb"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        version = evaluate(target, "busy; RUBY_VERSION").strip('"\n')
        before = throughput(target)
        on = flip(target, "on")
        during = throughput(target)
        off = flip(target, "off")
        after = throughput(target)
    print_row(version, f"{during / before:.2f}", f"{after / before:.2f}", f"{on:.2f} s",
              f"{off:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rubies", nargs="*", default=["ruby"], help="paths of interpreters")
    rubies = parser.parse_args().rubies
    print_header("Ruby", "throughput while on", "after off", "first `on`", "`off`")
    for ruby in rubies:
        measure(ruby)


if __name__ == "__main__":
    main()
