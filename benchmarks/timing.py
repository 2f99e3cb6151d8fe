"""Times whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

# Linux starts a child's peak memory at its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    mebibytes: float


def reportgen(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "reportgen", *arguments]


def python(code: str) -> Command:
    return [sys.executable, "-c", code]


def timed(folder: Path, *commands: Command, runs: int, before: Callable[[], object] = time.time) -> Timing:
    """The commands in turn, in the fastest of several runs."""
    timings = []
    for _ in range(runs):
        before()
        parts = [_once(folder, command) for command in commands]
        timings.append(Timing(sum(part.seconds for part in parts), max(part.mebibytes for part in parts)))
    return min(timings)


def _once(folder: Path, command: Command) -> Timing:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)],
        cwd=folder,
        env={**os.environ, "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, kibibytes, status = done.stdout.split()
    if status != "0":
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Timing(float(seconds), int(kibibytes) / 1024)
