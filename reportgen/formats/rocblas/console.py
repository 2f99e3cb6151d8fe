"""What rocblas-bench prints: a banner, and then a header and a row for each result."""

import re
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from reportgen.formats.rocblas.arguments import ALL_TYPES, PROGRAM, Arguments, gemm_of, is_gemm, of_command
from reportgen.kinds.metrics.table import METRICS
from reportgen.model.parameters import joined
from reportgen.model.schema import Row
from reportgen.parsing.contract import Damage, InputFile
from reportgen.parsing.failures import RunError
from reportgen.parsing.gemms import bench
from reportgen.parsing.gemms.listing import GemmList, ListedGemm
from reportgen.parsing.gemms.naming import model_name
from reportgen.parsing.numbers import number_in
from reportgen.parsing.results import Results

HEADER_MARKERS = (",rocblas-Gflops,", ",rocblas-GB/s,")

_SETTINGS = ("cold_iters", "hot_iters", "solution_index")
_METRICS = {
    "rocblas-Gflops": ("rate", "GFLOP/s", "higher"),
    "rocblas-GB/s": ("bandwidth", "GB/s", "higher"),
    "us": ("time", "µs", "lower"),
}
_COMMANDS_KEPT = 100
_NEXT_TO_NOTHING = 0.01


@dataclass
class _Run:
    """The lines from one banner or echoed command to the next."""

    line: int
    has_banner: bool
    is_ours: bool
    """hipblaslt-bench opens with the same banner."""
    has_result: bool = False
    after: list[tuple[int, str]] = field(default_factory=list)
    """The other lines since its last row, which may say how it died."""


class _OtherRow(NamedTuple):
    """A result of a function that is not a GEMM."""

    line: int
    function: str
    parameters: str | None
    cells: Arguments
    device: str | None
    failed: RunError | None


class RocblasConsole:
    def __init__(self, file: InputFile, results: Results) -> None:
        self._file, self._results = file, results
        self._rows: list[tuple[ListedGemm | _OtherRow, bench.BenchResult]] = []
        self._launches = bench.Launches(PROGRAM)
        self._facts: dict[tuple[str, str], int] = {}
        self._runs = [_Run(0, has_banner=False, is_ours=False)]
        self._commands: deque[Arguments] = deque(maxlen=_COMMANDS_KEPT)
        self._devices: dict[str, tuple[int, str, str]] = {}
        self._header = ""

    def listing(self) -> GemmList:
        self._results.each_line(self._file, self._read)
        failed = []
        for run in (run for run in self._runs if run.is_ours):
            if death := bench.death_in(run.after, PROGRAM, run.has_result):
                failed.append(death)
            elif run.has_banner and not run.has_result:
                failed.append(RunError("cut short", f"{PROGRAM} stops before a result", line=run.line))
        entries = []
        places = bench.places_of([result for _, result in self._rows])
        for (row, _), place in zip(self._rows, places, strict=True):
            if isinstance(row, ListedGemm):
                entries.append(row._replace(**place))
            else:
                with self._results.guard(self._file, row.line):
                    self._add_metrics(row, place)
        return GemmList("rocblas", "bench", self._file, entries, self._file.stem, self._facts, failed)

    def _read(self, number: int, line: str) -> None:
        text, run = line.strip(), self._runs[-1]
        if not text:
            return
        header, self._header = self._header, ""
        if any(marker in text for marker in HEADER_MARKERS):
            self._header, run.is_ours = text.replace(",rocblas-us", ",us"), True
        elif header and 2 * text.count(",") > header.count(","):
            run.has_result, run.after = True, []
            self._read_row(number, bench.cells_by_name(header, line), is_whole=line.endswith("\n"))
        elif text.startswith(bench.BANNER):
            self._launches.start()
            self._runs.append(_Run(number, has_banner=True, is_ours=run.is_ours))
        elif "hipblaslt-Gflops" in text or text.startswith("hipBLASLt git version:"):
            run.is_ours &= run.has_result
            self._runs.append(_Run(number, has_banner=False, is_ours=False))
        elif device := bench.DEVICE.match(text):
            self._devices[device[1]] = number, device[2].strip(), device[3]
        elif text.startswith(("rocBLAS version:", "rocBLAS info:")):
            self._read_own_line(number, line)
        else:
            self._launches.see(text)
            if len(run.after) < bench.MOST_LINES_AFTER:
                run.after.append((number, text))
            if command := re.search(rf"{PROGRAM} +(-.*)", text):
                self._read_command(number, command[1])

    def _read_own_line(self, number: int, line: str) -> None:
        """Releases differ in whether these come before or after the banner."""
        if self._runs[-1].has_result:
            self._runs.append(_Run(number, has_banner=False, is_ours=True))
        self._runs[-1].is_ours = True
        if version := re.match(r"rocBLAS version: (\S+)\s", line):
            self._facts.setdefault(("rocblas", version[1]), number)

    def _read_command(self, number: int, text: str) -> None:
        """With logging on, the library also prints commands, between the banner and the result."""
        run = self._runs[-1]
        if run.has_result:
            self._commands.clear()
        if run.has_result or not run.has_banner:
            self._runs.append(_Run(number, has_banner=False, is_ours=True))
        self._commands.append(of_command(text))

    def _commanded(self, cells: Arguments) -> Arguments:
        """What the latest commands with this row's sizes agree on, since most rows name no types."""
        fitting = [c for c in self._commands if all(c[s] == cells[s] for s in "MNK" if s in c and s in cells)]
        return dict(set.intersection(*(set(command.items()) for command in fitting))) if fitting else {}

    def _read_row(self, number: int, cells: Arguments, is_whole: bool) -> None:
        self._results.check_room(self._file, len(self._rows))
        commanded = self._commanded(cells)
        given = commanded | cells
        gpu = given.get("device", "0")
        line, device, arch = self._devices.get(gpu, (0, "", ""))
        if arch:
            self._facts.setdefault(("gpu", device), line)
            self._facts.setdefault(("gpu_arch", arch), line)
        failed = bench.wrong_data(number, cells) or _lost_alpha(number, cells, commanded)
        if "us" in cells and not 0 < number_in(cells["us"]) < inf:
            failed = RunError("wrong data", "its time is not a number above 0", line=number)
        function = given.get("function", "gemm" if {"transA", "transB", *"MNK"} <= cells.keys() else "")
        row: ListedGemm | _OtherRow
        if is_gemm(function):
            row = self._gemm(number, given, is_whole)._replace(device=device or None, failed=failed)
            test: Hashable = row.problem
        else:
            function = function or model_name(self._file.stem) or PROGRAM
            test = named = function, _parameters(cells, given.get("a_type"))
            # Nothing shows that the last number of a file with no last line ending is whole.
            if not is_whole:
                name, _ = cells.popitem()
                self._results.remark(
                    self._file, f"its last line has no ending, so '{name}' there may be cut off"
                )
            row = _OtherRow(number, *named, cells, device or None, failed)
        settings = {name: cells.get(name, "") for name in _SETTINGS} | {"gpu": gpu if gpu != "0" else ""}
        printed = {name: value for name, value in settings.items() if re.fullmatch(r"-?\d+", value)}
        self._rows.append((row, bench.BenchResult(test, self._launches.of_result(), printed)))

    def _gemm(self, number: int, given: Arguments, is_whole: bool) -> ListedGemm:
        problem, time_us = gemm_of(given), number_in(given.get("us"))
        gflops = number_in(given.get("rocblas-Gflops"))
        if not (is_whole or (time_us > 0 and bench.fits_rate(problem, time_us, gflops))):
            raise Damage("is cut off in the middle of a number")
        solution = given.get("solution_index", "0")
        entry = ListedGemm(problem, self._file, number, time_us=time_us if time_us > 0 else None)
        return entry._replace(tuned_solution=solution if re.fullmatch(r"-?[1-9]\d*", solution) else None)

    def _add_metrics(self, row: _OtherRow, place: Row) -> None:
        shared = {"suite": "rocblas", "benchmark": row.function, "parameters": row.parameters, **place}
        shared |= {"device": row.device, "flag": row.failed and row.failed.failure}
        for name, (metric, unit, better) in _METRICS.items():
            if 0 < (value := number_in(row.cells.get(name))) < inf:
                measured = {"metric": metric, "value": value, "unit": unit, "better": better}
                self._results.add(METRICS, self._file, row.line, **shared, **measured)
        if row.failed:
            key = {"suite": "rocblas", "op": row.function, "label": row.parameters}
            self._results.ended(self._file, row.line, key | place, row.failed)


def _lost_alpha(line: int, cells: Arguments, commanded: Arguments) -> RunError | None:
    """A scalar of the wrong type may reach the library as zero, and then nothing is multiplied."""
    used, asked = number_in(cells.get("alpha")), number_in(commanded.get("alpha"))
    if abs(used) < _NEXT_TO_NOTHING * abs(asked):
        return RunError("wrong data", f"it ran with alpha {used:g}, not its command's {asked:g}", line=line)
    return None


def _parameters(cells: Arguments, precision: str | None) -> str | None:
    """The function's arguments. Settings and results follow them, as do clocks if those were asked for."""
    parameters = {"type": precision}
    for name, value in cells.items():
        if name in _SETTINGS or name in _METRICS or re.search("(?i)freq|mclk|sclk", name):
            break
        if name not in ("function", *ALL_TYPES):
            parameters[name] = value
    return joined(parameters)
