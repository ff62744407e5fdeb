#!/usr/bin/env python3
"""Measures what `heap track` and heaptrack cost a Rails application, and what a trim takes."""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import BIOPSY, ROOT, Command, describe_slowdown, print_header, print_row
from subject import Subject

SECONDS = 2
PROGRAMS = ROOT / "tests" / "programs"


class Shop(Subject):
    """Rails serving itself requests. All share a processor, so that its drift cancels out."""

    def __init__(self, ruby: str, folder: Path, wrapper: Command = ()) -> None:
        folder.mkdir()
        processor = str(min(os.sched_getaffinity(0)))
        super().__init__(["setsid", "taskset", "-c", processor, *wrapper, ruby,
                          ROOT / "bench" / "busy_rails.rb", folder, "0", "1"])
        while not (line := self.read()).startswith("ready"):
            if self.process.poll() is not None:
                raise SystemExit("the application did not start")
        self.pid = line.split()[1]

    def __exit__(self, *exception: object) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def times_per_request(shops: list[Shop]) -> list[float]:
    """By the wall, as multiples of the first's."""
    starts = [each.progress() for each in shops]
    time.sleep(SECONDS)
    ends = [each.progress() for each in shops]
    times = [(end[0] - start[0]) / (end[1] - start[1]) for start, end in zip(starts, ends)]
    return [each / times[0] for each in times]


def measure_tracking(ruby: str, heaptrack: str, runs: int) -> None:
    rows = []
    other = str(max(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Shop(ruby, folder / "control") as control, Shop(ruby, folder / "ours") as ours:
            for _ in range(runs):
                baseline = times_per_request([control, ours])[1]
                with subprocess.Popen(["taskset", "-c", other, BIOPSY, "heap", "track", "-p",
                                       ours.pid, "--json", "--max-pause", "1s"],
                                      stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracker:
                    assert tracker.stderr
                    tracker.stderr.readline()
                    tracked = times_per_request([control, ours])[1]
                    tracker.send_signal(signal.SIGINT)
                    report = json.loads(tracker.communicate()[0])
                after = times_per_request([control, ours])[1]
                rows.append((tracked / baseline, after / baseline,
                             report["samples"] / report["duration_ms"] * 1000))
        with Shop(ruby, folder / "second-control") as control, \
                Shop(ruby, folder / "theirs", [heaptrack, "-o", folder / "heaptrack"]) as theirs:
            # What it starts beside the application gets the other processor, as biopsy does.
            for pid in subprocess.check_output(["pgrep", "-g", str(theirs.process.pid)]).split():
                if pid.decode() != theirs.pid:
                    os.sched_setaffinity(int(pid), {int(other)})
            peer = [times_per_request([control, theirs])[1] for _ in range(runs)]
    during, afterwards, rates = zip(*rows)
    print_header("tool", "slowed while it tracks", "slowed afterwards", "samples a second")
    print_row("`heap track`", describe_slowdown(during), describe_slowdown(afterwards),
              f"{sum(rates) / runs:,.0f}")
    print_row("heaptrack", describe_slowdown(peer), "", "all")


def ask(*words: str) -> Any:
    return json.loads(subprocess.check_output([BIOPSY, *words, "--json", "--max-pause", "1m"]))


def measure_trim(ruby: str) -> None:
    print_header("allocator", "given back", "pause of the trim", "`heap malloc --no-copy`")
    for preload in ("", "libjemalloc.so.2"):
        with Subject(["env", f"LD_PRELOAD={preload}", ruby, PROGRAMS / "native.rb",
                      ROOT / "build" / "native_work.so"]) as program:
            program.read()
            program.ask("fragment 40000")
            began = time.perf_counter()
            ask("heap", "malloc", "--no-copy", "-p", program.pid)
            seconds = time.perf_counter() - began
            trim = ask("heap", "trim", "-p", program.pid)
        print_row(trim["allocator"], f"{trim['released_bytes'] >> 20} MiB",
                  f"{trim['pause_ms']:.0f} ms", f"{seconds * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby", help="one with Rails, Puma and sqlite3")
    parser.add_argument("--heaptrack", default="heaptrack", help="its path")
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    measure_tracking(options.ruby, options.heaptrack, options.runs)
    measure_trim(options.ruby)


if __name__ == "__main__":
    main()
