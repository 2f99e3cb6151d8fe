"""From the points of a curve that moved to one finding: 'bandwidth down 55% from 16 KiB to 1 GiB'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reportgen.judging.points import label_of, span_of
from reportgen.judging.series.curves import Curve, Curves
from reportgen.judging.statistics.arrays import value_at
from reportgen.judging.statistics.noise import SIGNS, WORSE
from reportgen.judging.totals import TOTAL
from reportgen.model.arrays import Floats, Ints
from reportgen.model.findings import Finding, FindingKind
from reportgen.model.selection import NAME_OF_NUMBER
from reportgen.model.words import in_lower_case

KIND_BY_DIRECTION: tuple[FindingKind, FindingKind] = ("regression", "improvement")
"""By direction."""

_STEPS_TO_QUOTE = 10
_LEAST_SHOWN = 0.1
"""A view that moved by less than this share of a change does not show it."""


@dataclass(frozen=True, eq=False)
class Contrast:
    """One curve, before and after."""

    curve: Curve
    old: Floats
    """Shape: (views, points), as have `new` and `steps`."""
    new: Floats
    steps: Floats
    worse: Floats
    """For each point, the logarithm of how much worse it got, in the view that it is judged by."""
    floors: Floats
    """Shape: (points, directions)."""

    def moved(self, direction: int) -> Floats:
        return self.worse if direction == WORSE else -self.worse

    def logged(self, values: Floats, view: int) -> Floats:
        """One view's values in the log's unit, with a printed 0.00 as 0 again."""
        return np.where(values < 0.75 * self.steps[view], 0.0, values / self.curve.metrics[view].scale)

    def lead_view(self, points: Ints) -> int:
        """The view to quote: the first that shows the change and is finely printed at half the points."""
        old, new, steps = self.old[:, points], self.new[:, points], self.steps[:, points]
        known = ~np.isnan(old + new)
        quotable = known & (np.minimum(old, new) >= _STEPS_TO_QUOTE * steps)
        scores = np.where(
            2 * quotable.sum(1) >= len(points), len(points) + 1, (known.sum(1) + quotable.sum(1)) / 2
        )
        distance = np.abs(self.worse[points])
        shows = (np.abs(np.log(new / old)) >= _LEAST_SHOWN * distance).any(1)
        return int((scores * shows if shows.any() else scores).argmax())

    def change(self, view: int, points: Ints) -> tuple[float, int]:
        """The median of new / old - 1, and the largest size whose own change is about that."""
        old, new = self.old[view, points], self.new[view, points]
        changes = new / old - 1
        quotable = np.minimum(old, new) >= _STEPS_TO_QUOTE * self.steps[view, points]
        keep = quotable if quotable.any() else ~np.isnan(changes)
        middle = float(np.median(changes[keep]))
        distance = np.abs(changes[keep] - middle)
        return middle, int(points[keep][distance <= max(distance.min(), 0.03 * abs(middle))][-1])


class Contrasts:
    """Every curve, before and after."""

    def __init__(self, curves: Curves, old: Floats, new: Floats) -> None:
        self.curves, self.old, self.new = curves, old, new
        self.worse = self._worse(slice(None), old, new)
        self.compared = curves.with_points(~np.isnan(self.worse))

    def __getitem__(self, curve: int) -> Contrast:
        at = self.curves[curve].points
        return self.between(curve, self.old[:, at], self.new[:, at])

    def between(self, curve: int, old: Floats, new: Floats) -> Contrast:
        at = self.curves[curve].points
        steps, floors = self.curves.steps[:, at], self.curves.floors[at]
        return Contrast(self.curves[curve], old, new, steps, self._worse(at, old, new), floors)

    def _worse(self, at: slice, old: Floats, new: Floats) -> Floats:
        costs = self.curves.signs[:, at] * np.log(new / old)
        return value_at(costs.T, self.curves.metric[at])


class Moved(NamedTuple):
    """The numbers behind a finding: the points that it quotes, counted from the curve's first."""

    contrast: Contrast
    points: Ints
    view: int
    typical: int
    importance: float
    worst: float
    """The logarithm of the largest change at any one point."""


class Worded(NamedTuple):
    finding: Finding
    moved: Moved


def word(
    contrast: Contrast, direction: int, flagged: Ints, nights: slice, side: str | None = None
) -> Worded | None:
    """The finding for the flagged points of a curve, counted from its first. It quotes their main range."""
    moved, curve = contrast.moved(direction), contrast.curve
    ranges = _ranges(moved, contrast.floors[:, direction], flagged)
    if not ranges:
        return None
    if curve.series.also == TOTAL and _follows_its_calls(contrast, direction):
        return None
    main, *others = sorted(ranges, key=lambda points: -moved[points].sum())
    view = contrast.lead_view(main)
    metric, (change, typical) = curve.metrics[view], contrast.change(view, main)
    remarks = [f"also {_moved(contrast, points)}" for points in others[:1]]
    opposite = np.flatnonzero(-moved > 2 * contrast.floors[:, 1 - direction])
    if len(opposite) == 1:
        remarks.append(f"but {_moved(contrast, opposite)}")
    if curve.series.role == "slowest":
        remarks.append("this follows the slowest node of each run")
    ends = curve.sizes[main[[0, -1]]]
    finding = replace(
        curve.finding(KIND_BY_DIRECTION[direction], _moved(contrast, main), nights, side),
        metric=metric.column.name,
        metric_title=metric.column.title,
        change=round(change, 9),
        sizes=span_of(curve.sizes[main]),
        size_range=None if np.isnan(ends).any() else (int(ends[0]), int(ends[1])),
        old=float(contrast.logged(contrast.old[view], view)[typical]),
        new=float(contrast.logged(contrast.new[view], view)[typical]),
        unit=metric.unit,
        at=label_of(curve.sizes[typical]),
        share=curve.share,
        remark="; ".join(remarks),
    )
    weight = sum(map(len, ranges)) / np.isfinite(moved).sum() if curve.share is None else curve.share
    importance, worst = float(np.median(moved[main]) * weight), float(np.nanmax(moved[flagged]))
    return Worded(finding, Moved(contrast, main, view, typical, importance, worst))


def _follows_its_calls(total: Contrast, direction: int) -> bool:
    """A longer run has a larger total, and is no slower."""
    time, calls = SIGNS[direction] * np.log(total.new / total.old)[:2, 0]
    return bool(time - calls < total.floors[0, direction] / 2)


def is_lone_opposite(improvement: Moved, regression: Moved) -> bool:
    """A single size that got better, on a curve that got worse, is only a remark."""
    return len(improvement.points) == 1 and len(regression.points) > 1


def first_three(parts: Sequence[str]) -> str:
    """'a; b; c; and 2 more', for parts that have commas of their own."""
    return "; ".join(parts[:3]) + (f"; and {len(parts) - 3:,} more" if parts[3:] else "")


def unsigned_percent(change: float) -> str:
    """'55%', '5.2%': without its sign."""
    decimals = 1 if abs(change) < 0.0995 or change <= -0.995 else 0
    return f"{abs(change):,.{decimals}%}"


def signed_words(change: float) -> str:
    return f"{'up' if change > 0 else 'down'} {unsigned_percent(change)}"


def _ranges(moved: Floats, floors: Floats, flagged: Ints) -> list[Ints]:
    """Stretches of points that moved. One point that merely lags does not end a stretch."""
    known = np.flatnonzero(~np.isnan(moved))
    flagged = np.intersect1d(flagged, known)
    if not len(flagged):
        return []
    clear = flagged[moved[flagged] > np.maximum(0.8 * floors[flagged], 0.1 * moved[flagged].max())]
    if not len(clear):
        return [flagged]
    at = np.searchsorted(known, clear)
    gap = np.diff(at)
    breaks = (gap > 2) | ((gap == 2) & (moved[known[at[:-1] + 1]] < 0))
    return [known[stretch[0] : stretch[-1] + 1] for stretch in np.split(at, np.flatnonzero(breaks) + 1)]


def _moved(contrast: Contrast, points: Ints) -> str:
    """'bandwidth down 55% from 16 KiB to 1 GiB'."""
    view = contrast.lead_view(points)
    # A named number's series has its metric in its name.
    is_named = NAME_OF_NUMBER in contrast.curve.series.key
    title = "" if is_named else in_lower_case(contrast.curve.metrics[view].column.title)
    change, typical = contrast.change(view, points)
    old, new = (contrast.logged(values[view], view)[typical] for values in (contrast.old, contrast.new))
    amount = "down to 0" if not new else "up from 0" if not old else signed_words(change)
    return f"{title} {amount} {span_of(contrast.curve.sizes[points])}".strip()
