#!/usr/bin/env python3
"""Times the heap commands against their peers, and as the heap grows tenfold."""

import argparse
import json
import subprocess
from pathlib import Path

from measure import BIOPSY, ROOT, Command, Cost, cost_of, print_header, print_row

PARSE_EACH_LINE = 'require "json"; File.foreach(ARGV[0]) { |line| JSON.parse(line) }'
RUNS = 5


def dump_of(folder: Path, name: str, objects: int) -> Path:
    path = folder / f"app-{name}.json"
    if not path.exists():
        subprocess.run(["ruby", ROOT / "bench/make_dump.rb", str(objects), path], check=True)
    return path


def objects_in(dump: Path) -> int:
    summary = json.loads(subprocess.check_output([BIOPSY, "heap", "summary", dump, "--json"]))
    return int(summary["reachable"]["objects"] + summary["unreachable"]["objects"])


def compare(work: str, ours: Command, peer_name: str, peer: Command) -> None:
    theirs = cost_of(peer)
    mine = cost_of([BIOPSY, "heap", *ours], RUNS)
    print_row(work, describe(mine), peer_name, describe(theirs),
              f"{theirs.seconds / mine.seconds:.2f}")


def describe(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.peak_bytes / 2**20:,.0f} MiB"


def compare_with_peers(options: argparse.Namespace) -> None:
    dump = dump_of(options.folder, "3m", 3_000_000)
    print(f"{dump.stat().st_size / 1e9:.2f} GB, {objects_in(dump):,} objects")
    print_header("work", "biopsy", "peer", "its cost", "times faster")
    summary: Command = ["summary", dump]
    compare("`heap summary`", summary, "`cat`", ["cat", dump])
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
    print_header("objects", "`heap summary`", "bytes an object", "time grew", "memory grew")
    first = None
    for millions in (1, 3, 10):
        dump = dump_of(folder, f"{millions}m", millions * 1_000_000)
        objects = objects_in(dump)
        cost = cost_of([BIOPSY, "heap", "summary", dump], RUNS)
        first = first or cost
        print_row(f"{objects:,}", describe(cost), cost.peak_bytes // objects,
                  f"{cost.seconds / first.seconds:.1f}×",
                  f"{cost.peak_bytes / first.peak_bytes:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the dumps are kept (6 GB)")
    parser.add_argument("--heapy", type=Path, help="heapy's bin/heapy")
    parser.add_argument("--reap", type=Path, help="reap's executable")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    compare_with_peers(options)
    measure_growth(options.folder)


if __name__ == "__main__":
    main()
