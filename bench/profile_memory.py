#!/usr/bin/env python3
"""Shows that the memory of `profile` does not grow with the length of the recording."""

import argparse

from measure import BIOPSY, cost_of, print_header, print_row
from subject import Subject

# Each request has a thread, a fiber and a depth of its own, as in a server.
SERVER = """
def descend(depth) = depth.zero? ? 20_000.times.sum : descend(depth - 1)
puts "ready"
$stdout.flush
loop { Thread.new { Fiber.new { descend(rand(100)) }.resume }.join }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby", help="Ruby 3.0 or later")
    parser.add_argument("--seconds", type=int, nargs="+", default=[10, 60, 600],
                        help="the lengths of the recordings")
    options = parser.parse_args()
    print_header("recording at 1,000 Hz", "peak memory", "of the first")
    with Subject([options.ruby, "-e", SERVER]) as server:
        server.read()
        first = 0
        for seconds in options.seconds:
            peak = cost_of([BIOPSY, "profile", "-q", "-p", server.pid, "--rate", "1000", "-d",
                            str(seconds)]).peak_bytes
            first = first or peak
            print_row(f"{seconds} s", f"{peak / 2**20:.1f} MiB", f"{peak / first:.2f}")


if __name__ == "__main__":
    main()
