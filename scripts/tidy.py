"""Runs clang-tidy on the named files. A pass is remembered outside the checkout, under a digest of
the file, the project's headers that it reaches, its flags, the checks and the installed packages.

Usage: tidy.py BUILD_FOLDER FILE...
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List, Set

TIDY = "clang-tidy-22"  # from version 21 on it passes over system headers, which halves its time
ROOT = Path(__file__).resolve().parent.parent
PASSES = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "biopsy-tidy"


@functools.cache
def includes_of(file: Path) -> List[Path]:
    names = re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE)
    folders = [file.parent, ROOT / "analysis", ROOT / "tests", ROOT]
    places = [(folder / name).resolve() for name in names for folder in folders]
    return [place for place in places if place.is_file()]


def digest_of(file: Path, settings: str) -> str:
    reached: Set[Path] = set()
    left = [file]
    while left:
        if (each := left.pop()) not in reached:
            reached.add(each)
            left += includes_of(each)
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for each in sorted(reached):
        digest.update(bytes(each.relative_to(ROOT)) + each.read_bytes())
    return digest.hexdigest()


def main(build: str, names: List[str]) -> int:
    listed = json.loads((ROOT / build / "compile_commands.json").read_text())
    commands: Dict[Path, str] = {Path(each["file"]).resolve(): each["command"] for each in listed}
    packages = subprocess.check_output(["dpkg-query", "-W", "*-dev", TIDY], text=True)
    settings = packages + (ROOT / ".clang-tidy").read_text()
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(name: str) -> bool:
        file = ROOT / name
        mark = PASSES / digest_of(file, settings + commands.get(file, ""))
        if mark.exists():
            return True
        result = subprocess.run([TIDY, "-p", build, "--quiet", name], cwd=ROOT, check=False,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode == 0:
            mark.touch()
        else:
            print(result.stdout, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, names))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
