#!/usr/bin/env python3
"""Measures `requests` on a Rails cluster whose threads all wait, against `fibers --no-copy`."""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from statistics import median
from typing import Any

from measure import BIOPSY, ROOT, cost_of, print_header, print_row
from subject import Subject

RUNS = 7
PROGRAMS = ROOT / "tests" / "programs"


def ask(*words: str) -> Any:
    return json.loads(subprocess.check_output([BIOPSY, *words, "--json"]))


def measure(master: str, wanted: int) -> None:
    deadline = time.monotonic() + 60
    while len(listed := ask("requests", "-p", master, "--children")["requests"]) < wanted:
        if time.monotonic() > deadline:
            raise SystemExit("the requests did not arrive")
    worker = str(listed[0]["pid"])
    print_header("command", "time for all", "pause of one worker")
    for command in (["requests"], ["fibers", "--no-copy"]):
        whole = median(cost_of([BIOPSY, *command, "-p", master, "--children"]).seconds
                       for _ in range(RUNS))
        pause = median(ask(*command, "-p", worker)["pause_ms"] for _ in range(RUNS * 5))
        print_row(" ".join(command), f"{whole:.2f} s", f"{pause:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby", help="one with Rails, Puma and sqlite3")
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--threads", type=int, default=16)
    options = parser.parse_args()
    count = options.workers * options.threads
    with tempfile.TemporaryDirectory() as folder, \
            Subject(["ruby", PROGRAMS / "shoppers.rb"]) as shoppers:
        upstream = f"UPSTREAM_PORT={shoppers.read().split()[1]}"
        with Subject(["setsid", "env", upstream, options.ruby, PROGRAMS / "storefront.rb", folder,
                      str(options.workers), str(options.threads)]) as puma:
            try:
                while not (line := puma.read()).startswith("ready"):
                    if puma.process.poll() is not None:
                        raise SystemExit("the application did not start")
                for _ in range(count):
                    shoppers.ask(f"once {line.split()[1]} /prices/never")
                measure(puma.pid, count * 9 // 10)  # Puma queues some behind busy threads
            finally:
                os.killpg(puma.process.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
