"""Profiles itself, writes the files into the folder argv[1], and prints what pstats says."""
import cProfile
import gc
import json
import marshal
import profile
import pstats
import sys
from typing import Any


class Apple:
    def __init__(self) -> None:  # the apple's
        self.size = fibonacci(10)


class Pear:
    def __init__(self) -> None:  # the pear's
        self.seeds = sorted(range(100))


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def naïve() -> None:
    for _ in range(3):
        Apple()
    Pear()
    gc.collect()


def report(name: str) -> dict[str, Any]:
    stats: Any = pstats.Stats(f"{sys.argv[1]}/{name}")
    functions = [
        {"file": file, "line": line, "name": function, "calls": calls, "self": own, "total": total}
        for (file, line, function), (_, calls, own, total, _) in stats.stats.items()
    ]
    return {"name": name, "seconds": stats.total_tt, "functions": functions}


def main() -> None:
    folder = sys.argv[1]
    profile.run("naïve()", f"{folder}/pure.prof")
    cProfile.run("naïve()", f"{folder}/c.prof")
    names = ["pure.prof", "c.prof"]
    with open(f"{folder}/c.prof", "rb") as source:
        entries = marshal.load(source)
    for version in range(4):
        names.append(f"version{version}.prof")
        with open(f"{folder}/{names[-1]}", "wb") as file:
            marshal.dump(entries, file, version)
    print(json.dumps([report(name) for name in names]))


main()
