#!/usr/bin/env python3
"""Times `tracing report` against a Crystal script that matches each line with a regex."""

import argparse
import os
import subprocess
import time
from pathlib import Path

from measure import BIOPSY, cost_of, print_header, print_row
from subject import build_crystal

RUNS = 7


def trace_of(options: argparse.Namespace, sections: str, megabytes: int) -> Path:
    path: Path = options.folder / f"{sections}-{megabytes}.trace"
    if not path.exists():
        draft = path.with_suffix(".draft")
        draft.write_bytes(b"")
        settings = {"CRYSTAL_TRACE": sections, "CRYSTAL_TRACE_FILE": str(draft)}
        program = build_crystal(options.crystal, "bench/chatter.cr", options.folder, "-Dtracing")
        with subprocess.Popen([program], env=os.environ | settings) as process:
            try:
                while draft.stat().st_size < megabytes * 10**6:
                    if process.poll() is not None:
                        raise SystemExit(f"{program} ended with {process.returncode}")
                    time.sleep(0.01)
            finally:
                process.kill()
        draft.rename(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the traces are kept (1.1 GB)")
    parser.add_argument("--crystal", default="crystal", help="a compiler from 1.14 on")
    parser.add_argument("--sections", default="sched", help="as in CRYSTAL_TRACE")
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    script = build_crystal(options.crystal, "bench/match_trace.cr", options.folder, "--release")

    print_header("trace", "`tracing report`", "its memory", "`cat`", "the script", "times faster")
    for megabytes in (options.megabytes // 10, options.megabytes):
        trace = trace_of(options, options.sections, megabytes)
        theirs = cost_of([script, trace], 2)
        mine = cost_of([BIOPSY, "tracing", "report", trace], RUNS)
        print_row(f"{megabytes:,} MB", f"{mine.seconds:.3f} s",
                  f"{mine.peak_bytes / 2**20:.0f} MiB",
                  f"{cost_of(['cat', trace], RUNS).seconds:.3f} s", f"{theirs.seconds:.2f} s",
                  f"{theirs.seconds / mine.seconds:.1f}")


if __name__ == "__main__":
    main()
