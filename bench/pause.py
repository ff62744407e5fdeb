#!/usr/bin/env python3
"""Measures the pause of a heap dump: against gdb's attach, as the heap grows, and at the limit."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Optional, Sequence

from measure import BIOPSY, ROOT, Command, gdb_command, print_header, print_row
from subject import Subject

RUNS = 5


class Target(Subject):
    def __init__(self, ruby: str, millions: float, more: str = "") -> None:
        super().__init__([ruby, ROOT / "bench/stalls.rb", str(int(millions * 1e6)), *more.split()])

    def stalls_under(self, command: Command, expected_error: str = "") -> list[float]:
        stalls = []
        for _ in range(RUNS):
            self.take_stall()
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0 and not (expected_error and expected_error in done.stderr):
                raise SystemExit(f"{command} failed: {done.stderr}")
            stalls.append(self.take_stall())
        return stalls

    def dump_command(self, file: Path) -> Command:
        return [BIOPSY, "heap", "dump", file, "--force", "--max-pause", "10s", "-p", self.pid]


def describe(stalls: Sequence[float]) -> str:
    return f"{median(stalls):.1f} ms ({min(stalls):.1f} to {max(stalls):.1f})"


def proc_field(pid: str, file: str, key: str) -> int:
    """0 once the process has gone."""
    try:
        found = re.search(rf"^{key}:\s+(\d+)", Path("/proc", pid, file).read_text(), re.M)
    except OSError:
        return 0
    return int(found[1]) if found else 0


def copy_of(target: Target) -> Optional[str]:
    pids = (entry.name for entry in Path("/proc").glob("[0-9]*"))
    return next((pid for pid in pids if proc_field(pid, "status", "PPid") == int(target.pid)), None)


def whole_dump(target: Target, file: Path) -> tuple[int, float, int]:
    """The objects, the pause that biopsy reports, and the most KiB that the copy did not share."""
    extra_kib = 0
    copy = None
    with subprocess.Popen([*target.dump_command(file), "--json"], stdout=subprocess.PIPE) as dump:
        while dump.poll() is None:
            time.sleep(0.2 if extra_kib else 0.02)
            copy = copy or copy_of(target)
            if copy:
                extra_kib = max(extra_kib, proc_field(copy, "smaps_rollup", "Private_Dirty")
                                + proc_field(copy, "status", "VmPTE"))
        said = json.loads(dump.communicate()[0])
    return said["objects"], said["pause_ms"], extra_kib


def estimate_of(target: Target) -> str:
    """With the default limit, whether or not that allows a copy."""
    said = subprocess.check_output([BIOPSY, "doctor", "-q", "-p", target.pid], text=True)
    found = re.search(r"(?:a pause of|pause it for)\s+about\s+([\d.]+\s+\w+)", said)
    return " ".join(found[1].split()) if found else "?"


def compare_with_gdb(options: argparse.Namespace, folder: Path) -> None:
    print_header("3 million objects", "longest stall", "of gdb's")
    with Target(options.ruby, 3) as target:
        gdb = target.stalls_under(gdb_command(options.gdb, target.pid))
        ours = target.stalls_under(target.dump_command(folder / "heap.json"))
        alone = target.stalls_under(["sleep", "2"])
    for name, stalls in (("gdb attaches and detaches", gdb), ("`biopsy heap dump`", ours),
                         ("left alone for 2 s", alone)):
        print_row(name, describe(stalls), f"{median(stalls) / median(gdb):.3f}")


def measure_growth(options: argparse.Namespace, folder: Path) -> None:
    print_header("objects", "resident", "page tables", "longest stall", "pause reported",
                 "`doctor` expects", "the copy's own memory")
    for millions in options.millions:
        with Target(options.ruby, millions) as target:
            file = folder / "heap.json.zst"
            stalls = target.stalls_under([*target.dump_command(file), "--timeout", "500ms"], "time")
            objects, pause, extra_kib = whole_dump(target, file)
            print_row(f"{objects:,}", f"{proc_field(target.pid, 'status', 'VmRSS') >> 10:,} MiB",
                      f"{proc_field(target.pid, 'status', 'VmPTE'):,} KiB", describe(stalls),
                      f"{pause:.1f} ms", estimate_of(target), f"{extra_kib / 1024:.1f} MiB")


def measure_limits(options: argparse.Namespace) -> None:
    print_header("also holds", "resident", "`doctor` expects", "first pause", "later pauses",
                 "later stalls")
    for more in options.more:
        with Target(options.ruby, 0, more) as target:
            target.take_stall()
            expected = estimate_of(target)
            command: Command = [BIOPSY, "heap", "summary", "-q", "--json", "--max-pause", "10s",
                                "-p", target.pid]
            pauses, stalls = [], []
            for _ in range(1 + RUNS):
                target.take_stall()
                pauses.append(json.loads(subprocess.check_output(command))["pause_ms"])
                stalls.append(target.take_stall())
            print_row(more, f"{proc_field(target.pid, 'status', 'VmRSS') >> 10:,} MiB", expected,
                      f"{pauses[0]:.1f} ms", describe(pauses[1:]), describe(stalls[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ruby", default="ruby", help="the interpreter to measure")
    parser.add_argument("--gdb", default="gdb", help="gdb's executable")
    parser.add_argument("--millions", type=float, nargs="*", default=[0.3, 1, 3, 10, 30],
                        help="the heap sizes, in millions of objects")
    parser.add_argument("--more", nargs="*", help="what else a target holds",
                        default=["1000 threads", "10000 fibers", "7168 MiB", "8192 MiB"])
    parser.add_argument("--only-limits", action="store_true", help="measure only those")
    options = parser.parse_args()
    measure_limits(options)
    if options.only_limits:
        return
    with tempfile.TemporaryDirectory() as folder:
        compare_with_gdb(options, Path(folder))
        measure_growth(options, Path(folder))


if __name__ == "__main__":
    main()
