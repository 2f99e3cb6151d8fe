"""The rows of a benchmark that runs over a range of sizes, and the label of its test."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import isfinite, isnan
from typing import Any

from reportgen.kinds.sweeps.table import NO_DATA_MOVED, SWEEPS
from reportgen.model.schema import Row
from reportgen.model.units import GB_PER_S
from reportgen.parsing.failures import NO_ROWS, RunError
from reportgen.parsing.inputs import InputFile
from reportgen.parsing.numbers import steps_of
from reportgen.parsing.results import Results, TestStatus

_FILLER = r"(?:[rn]ccl|osu|oshm|imb|mpi|perf|tests?|results?|log|out(?:put)?|std)*+"
_METRICS = ("latency_us", "bandwidth_gbs", "msgs_per_s")


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def label_of(file: InputFile, op: str | None, *details: str | None) -> str | None:
    """The file's stem where it says more than the op, then whatever else sets a run apart."""
    stem = file.stem.removesuffix(".retry")
    return ", ".join(filter(None, (stem if says_more(stem, op) else None, *details))) or None


def says_more(stem: str, op: str | None) -> bool:
    """'all_reduce_ring' says more than its op, and 'rccl_allreduce_output' does not."""
    return not re.fullmatch(_FILLER, _squashed(stem).replace(_squashed(op or ""), "", 1))


@dataclass
class Sweep:
    """The rows of one test, by column."""

    lines: Sequence[int] = ()
    columns: dict[str, Sequence[Any]] = field(default_factory=dict)
    shared: Row = field(default_factory=dict)

    def set_sizes(self, sizes: Iterable[str | int]) -> None:
        self.columns["msg_bytes"] = self.columns["volume_bytes"] = list(map(int, sizes))

    def set_latency(self, printed_us: Sequence[str]) -> None:
        self.columns["latency_us"] = list(map(float, printed_us))
        self.columns["latency_step_us"] = steps_of(printed_us)

    def set_bandwidth(self, printed: Sequence[str], unit: str) -> None:
        factor, self.shared["bandwidth_unit"] = GB_PER_S[unit], unit
        self.columns["bandwidth_gbs"] = [float(cell) * factor for cell in printed]
        self.columns["bandwidth_step_gbs"] = [step and step * factor for step in steps_of(printed)]

    def unusable_numbers(self) -> RunError | None:
        values = chain.from_iterable(self.columns.get(name, ()) for name in _METRICS)
        if not self.lines or any(value and isfinite(value) for value in values):
            return self.nan_row()
        return RunError("wrong data", "every result is zero or not a finite number", line=self.lines[0])

    def nan_row(self) -> RunError | None:
        """Goes by the first metric, since a rate is NaN in a healthy row that moves nothing in no time."""
        measured = next((self.columns[name] for name in _METRICS if name in self.columns), ())
        for line, value in zip(self.lines, measured, strict=False):
            if value and isnan(value):
                return RunError("wrong data", "a result is NaN", line=line)
        return None

    def add_to(self, results: Results, file: InputFile, key: Row) -> None:
        if not self.lines:
            return
        flags = self.columns.get("flag") or [self.shared.get("flag")] * len(self.lines)
        sizes = self.columns.get("msg_bytes") or [None] * len(self.lines)
        columns = self.columns
        if 0 in sizes or key.get("ranks") == 1:
            idle = [NO_DATA_MOVED if size == 0 or key.get("ranks") == 1 else None for size in sizes]
            columns = columns | {"flag": [flag or reason for flag, reason in zip(flags, idle, strict=True)]}
        results.add_rows(SWEEPS, file, self.lines, key | self.shared, columns)

    def record(
        self,
        results: Results,
        file: InputFile,
        line: int,
        key: Row,
        error: RunError | None,
        otherwise: TestStatus = "passed",
    ) -> None:
        """Adds its rows and its test."""
        self.add_to(results, file, key)
        fault = self.unusable_numbers() if self.lines else NO_ROWS
        results.ended(file, line, key, error or fault, otherwise)
