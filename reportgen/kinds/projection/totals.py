"""Adds up the estimates for one piece of work: a workload's GEMMs, or the kernels of one place."""

from statistics import fmean, median
from typing import NamedTuple

import pandas as pd

from reportgen.kinds.projection.estimate import speedup_range
from reportgen.model.frames import group_numbers, rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.schema import Row

_ONE_TOTAL = ["target", "folder", "workload", "device", "node", "logged_settings"]


class Total(NamedTuple):
    rows: list[Row]
    """Longest first."""
    projected: int
    total_us: float | None = None
    """Time by calls, over the rows that have an estimate."""
    predicted_us: float | None = None
    wave_scaling_us: float | None = None
    """None unless it covers the same rows."""
    coverage: float | None = None
    """The share of all the measured time that `total_us` is."""
    speedup: float | None = None
    """Of the total or, where no row has a time, the median of the rows."""
    typical_error: float | None = None
    """The rows' errors, weighted by their estimated time. None if one of them has none."""

    @property
    def speedup_low(self) -> float | None:
        return speedup_range(self.speedup, self.typical_error)[0]

    @property
    def speedup_high(self) -> float | None:
        return speedup_range(self.speedup, self.typical_error)[1]


def totals(projections: pd.DataFrame) -> list[Total]:
    if projections.empty:
        return []
    # Files that hold the same kernel are separate runs, not parts of one.
    again = projections.duplicated([*_ONE_TOTAL, "kernel", "precision", "problem_size"])
    has_repeats = again.groupby(group_numbers(projections, _ONE_TOTAL)).transform("any")
    frame = projections.assign(file=projections["source"].where(has_repeats & projections["workload"].isna()))
    frame = frame.assign(total=group_numbers(frame, [*_ONE_TOTAL, "file"]))
    rows = rows_of(frame.sort_values("total_us", ascending=False, kind="stable"))
    return [_total(own) for _, own in sorted(grouped_by(rows, lambda row: row["total"]).items())]


def _total(rows: list[Row]) -> Total:
    estimated = [row for row in rows if row["speedup"]]
    if not estimated:
        return Total(rows, 0)
    timed = [row for row in estimated if row["predicted_total_us"]]
    error = _typical_error(timed or estimated)
    if not timed:
        speedup = median(row["speedup"] for row in estimated)
        return Total(rows, len(estimated), speedup=speedup, typical_error=error)
    now, then = (sum(row[name] for row in timed) for name in ("total_us", "predicted_total_us"))
    scaled = [(row["wave_scaling_us"] or 0) * row["total_us"] / row["time_us"] for row in timed]
    coverage = now / sum(row["total_us"] or 0 for row in rows)
    return Total(
        rows, len(estimated), now, then, sum(scaled) if all(scaled) else None, coverage, now / then, error
    )


def _typical_error(rows: list[Row]) -> float | None:
    errors = [row["typical_error"] for row in rows]
    return fmean(errors, [row["predicted_total_us"] or 1 for row in rows]) if all(errors) else None
