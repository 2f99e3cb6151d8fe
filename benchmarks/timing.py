"""Times whole processes, and measures their memory with their workers'."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

_SAMPLE_S = 0.02


class Timing(NamedTuple):
    seconds: float
    mebibytes: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)

    def saying(self, words: str, times: int = 1) -> "Timing":
        """Itself, once its output is seen to have these words so many times."""
        assert self.output.count(words) == times, self.output[-2000:]
        return self


def reportgen(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "reportgen", *arguments]


def python(code: str) -> Command:
    return [sys.executable, "-c", code]


def timed(folder: Path, *commands: Command, runs: int, before: Callable[[], object] = time.time) -> Timing:
    """The commands in turn, in the fastest of several runs. Memory is watched in a run of its own."""
    timings = []
    for run in range(1 + runs):
        before()
        timings.append([_once(folder, command, watch=run == 0) for command in commands])
    seconds = min(sum(part.seconds for part in parts) for parts in timings[1:] or timings)
    return Timing(seconds, max(part.mebibytes for part in timings[0]), timings[-1][-1].output)


def _once(folder: Path, command: Command, watch: bool) -> Timing:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        peak, began = 0.0, time.perf_counter()
        environment = {**os.environ, "MPLBACKEND": "Agg"}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=errors)
        while watch and process.poll() is None:
            peak = max(peak, _mebibytes(process.pid))
            time.sleep(_SAMPLE_S)
        status, seconds = process.wait(), time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Timing(seconds, peak, output.read())


def _mebibytes(pid: int) -> float:
    """The proportional set size of a process and its descendants, which counts shared pages once."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = int(next(line for line in lines if line.startswith("Pss:")).split()[1]) / 1024
        children = [
            c for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()
        ]
        return own + sum(_mebibytes(int(child)) for child in children)
    return 0.0
