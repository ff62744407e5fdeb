#!/usr/bin/env python3
"""Measures the heap commands as the heap grows tenfold, one by one, and against their peers."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import Sequence

from measure import BIOPSY, ROOT, Command, Cost, cost_of, print_header, print_row

PARSE_EACH_LINE = 'require "json"; File.foreach(ARGV[0]) { |line| JSON.parse(line) }'
RUNS = 5
TURNS = 11


def dump_of(folder: Path, name: str, objects: int) -> Path:
    path = folder / f"app-{name}.json"
    if not path.exists():
        subprocess.run(["ruby", ROOT / "bench/make_dump.rb", str(objects), path], check=True)
    return path


def series_in(folder: Path) -> list[Path]:
    """Three dumps of one process, with names."""
    dumps = {count: folder / f"growing-{count}.json" for count in (2_600_000, 2_800_000, 3_000_000)}
    if not all(path.exists() for path in dumps.values()):
        pairs = [str(word) for pair in dumps.items() for word in pair]
        subprocess.run(["ruby", ROOT / "bench/make_dump.rb", *pairs], check=True,
                       env={**os.environ, "BIOPSY": str(BIOPSY)})
    return list(dumps.values())


def objects_in(dump: Path) -> int:
    summary = json.loads(subprocess.check_output([BIOPSY, "heap", "summary", dump, "--json"]))
    return int(summary["reachable"]["objects"] + summary["unreachable"]["objects"])


def compare(work: str, ours: Command, peer_name: str, peer: Command) -> None:
    theirs = cost_of(peer)
    mine = cost_of([BIOPSY, "heap", *ours], RUNS)
    print_row(work, describe(mine), peer_name, describe(theirs),
              f"{theirs.seconds / mine.seconds:.2f}")


def costs_in_turns(commands: Sequence[Command]) -> list[Cost]:
    """Medians. The machine's speed drifts, so each command runs once in each turn."""
    turns = [[cost_of(command) for command in commands] for _ in range(TURNS)]
    return [Cost(median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs),
                 median(cost.cpu_seconds for cost in costs)) for costs in zip(*turns)]


def describe(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.peak_bytes / 2**20:,.0f} MiB"


def compare_with_peers(options: argparse.Namespace) -> None:
    dump = dump_of(options.folder, "3m", 3_000_000)
    print(f"{dump.stat().st_size / 1e9:.2f} GB, {objects_in(dump):,} objects")
    print_header("work", "biopsy", "peer", "its cost", "times faster")
    summary: Command = ["summary", dump]
    compare("`heap summary`", summary, "`JSON.parse` on each line",
            ["ruby", "-e", PARSE_EACH_LINE, dump])
    if options.reap:
        compare("`heap summary`", summary, "reap", [options.reap, dump])
    if options.heapy:
        heapy: Command = ["ruby", options.heapy]
        earlier = dump_of(options.folder, "2.9m", 2_900_000)
        compare("`heap generations`", ["generations", dump], "`heapy read`", [*heapy, "read", dump])
        compare("`heap generations all`", ["generations", dump, "all"], "`heapy read all`",
                [*heapy, "read", dump, "all"])
        compare("`heap diff`", ["diff", "-q", earlier, dump], "`heapy diff`",
                [*heapy, "diff", earlier, dump])


def measure_growth(folder: Path) -> None:
    dumps = [dump_of(folder, f"{millions}m", millions * 1_000_000) for millions in (1, 3, 10)]
    commands: list[Command] = []
    for dump in dumps:
        commands += [[BIOPSY, "heap", "summary", dump], ["cat", dump]]
    costs = costs_in_turns(commands)
    print_header("objects", "`heap summary`", "its CPU time", "`cat`", "times `cat`",
                 "bytes an object", "time grew", "memory grew")
    for dump, cost, cat in zip(dumps, costs[::2], costs[1::2]):
        objects = objects_in(dump)
        print_row(f"{objects:,}", describe(cost), f"{cost.cpu_seconds:.2f} s",
                  f"{cat.seconds:.3f} s", f"{cost.seconds / cat.seconds:.1f}",
                  cost.peak_bytes // objects, f"{cost.seconds / costs[0].seconds:.1f}×",
                  f"{cost.peak_bytes / costs[0].peak_bytes:.1f}×")


def measure_memory(folder: Path, scratch: Path) -> None:
    dump = dump_of(folder, "3m", 3_000_000)
    found = json.loads(subprocess.check_output(
        [BIOPSY, "heap", "find", dump, "--type", "Order::Line", "-c", "1", "--json"]))
    files = {"FILE": dump, **dict(zip("ABC", series_in(folder))),
             "ADDRESS": found["objects"][0]["address"],
             "X.svg": scratch / "x.svg", "X.heapsnapshot": scratch / "x.heapsnapshot"}
    sizes = {name: objects_in(files[name]) for name in ("A", "B", "C", "FILE")}
    print_header("command", "its cost", "bytes an object")
    for line in ("summary FILE", "summary FILE -f X.svg", "summary FILE -o X.heapsnapshot",
                 "types FILE", "types FILE --reachable", "find FILE", "find FILE --string gift",
                 "path FILE ADDRESS", "graph FILE ADDRESS", "generations FILE",
                 "generations FILE all", "leaks A B C", "diff B C", "diff A B C"):
        words = line.split()
        cost = cost_of([BIOPSY, "heap", *(files.get(word, word) for word in words), "-q"])
        # Only a diff holds its dumps at once.
        counts = [sizes[word] for word in words if word in sizes]
        held = sum(counts) if words[0] == "diff" else max(counts)
        print_row(f"`heap {line}`", describe(cost), cost.peak_bytes // held)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the dumps are kept (9 GB)")
    parser.add_argument("--heapy", type=Path, help="heapy's bin/heapy")
    parser.add_argument("--reap", type=Path, help="reap's executable")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    measure_growth(options.folder)
    with tempfile.TemporaryDirectory() as scratch:
        measure_memory(options.folder, Path(scratch))
    compare_with_peers(options)


if __name__ == "__main__":
    main()
