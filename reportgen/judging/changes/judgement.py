"""What a comparison and a night have in common: findings, each said once and worst first, and counts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reportgen.judging.changes.incidents import with_incidents
from reportgen.judging.changes.wording import Contrast, Contrasts, Moved, Worded, is_lone_opposite
from reportgen.judging.results import judging_of
from reportgen.judging.series.followed import SeriesInfo
from reportgen.judging.statistics.noise import BETTER, WORSE, ChangeKey
from reportgen.judging.totals import TOTAL
from reportgen.model.arrays import Floats
from reportgen.model.findings import EnvironmentChange, Finding
from reportgen.model.grouping import grouped_by

NOT_COMPARED = {
    "stale": "that an earlier night already had",
    "not_rerun": "not rerun, since their numbers are the same digit for digit",
    "no_baseline": "with no earlier result",
    "not_comparable": "with no size or metric in common",
    "negative": "below zero",
    "no_result": "failed or missing",
}
"""The keys of `counts` that add up, with `compared`, to `series`; and what each means."""

_BAD_NEWS = ("regression", "failed", "missing", "flaky", "suspect")
_ORDER = (*_BAD_NEWS, "recovered", "improvement", "new", "accepted")


class Sensitivity(NamedTuple):
    """The least slowdown that could have been told from noise. Infinity means none up to three times."""

    typical: float
    noisy: float
    """In the noisiest tenth of the report."""


@dataclass(frozen=True, eq=False)
class Judgement:
    findings: tuple[Finding, ...]
    """Worst first."""
    counts: dict[str, int]
    environment_changes: tuple[EnvironmentChange, ...]
    contrasts: Mapping[str | None, Contrasts]
    """By side. A night has only None."""
    moved: Mapping[str, Moved]
    """For each change in a measurement, by its finding's id."""
    sensitivity: Sensitivity | None
    tables_shown: Collection[str] | None = field(default=None, kw_only=True)
    """If only some are: the series of the others are listed only where they have a finding."""

    @property
    def series(self) -> list[SeriesInfo]:
        return [curve.series for side in self.contrasts.values() for curve in side.curves.curves]

    @property
    def trips(self) -> bool:
        """Whether --fail-on-regression fails."""
        return any(finding.trips for finding in self.findings)


def sensitivity_of(visible: Floats) -> Sensitivity | None:
    """From the least cost that would have been seen in each window."""
    known = np.sort(visible[~np.isnan(visible)])
    if not len(known):
        return None
    return Sensitivity(*np.expm1(known[[len(known) // 2, len(known) * 9 // 10]]).tolist())


def in_order(findings: Iterable[Finding], moved: Mapping[str, Moved]) -> tuple[Finding, ...]:
    """`Judgement.findings`, with their incidents. News comes before what is known."""

    def rank(finding: Finding) -> tuple[bool, int, float, str]:
        is_suspect = finding.state == "suspect" and finding.is_open
        by_state = is_suspect or finding.state in ("recovered", "accepted")
        importance = moved[finding.id].importance if finding.id in moved else 0.0
        order = _ORDER.index(finding.state if by_state else finding.kind)
        return not (finding.is_news and finding.trips), order, -importance, finding.name

    return tuple(sorted(with_incidents(findings), key=rank))


def said_once(found: Mapping[ChangeKey, Worded]) -> dict[ChangeKey, Worded]:
    """Without the findings that repeat another, as when a group and each of its places move together."""
    curves = {change: worded.moved.contrast.curve for change, worded in found.items()}
    of_places = (change for change, curve in curves.items() if curve.series.role == "place")
    places = grouped_by(of_places, lambda change: (curves[change].group, change[1]))

    def is_repeat(own: Worded, direction: int) -> bool:
        curve = own.moved.contrast.curve
        is_slowest, worse = curve.series.role == "slowest", found.get((curve.number, WORSE))
        if direction == BETTER and (is_slowest or (worse and is_lone_opposite(own.moved, worse.moved))):
            return True
        if is_slowest and any(_is_as_sure(found[p], own) for p in places.get((curve.group, direction), ())):
            return True
        if curve.series.also == TOTAL and any(_explains(found[c], own) for c in found if c[1] == direction):
            return True
        return any(_covers(found.get((n, direction)), own, direction) for n in (curve.group, curve.main))

    kept = {change: worded for change, worded in found.items() if not is_repeat(worded, change[1])}
    for (number, direction), curve in curves.items():
        twins, main = judging_of(curve.series.table).twins, (curve.main, direction)
        if twins and main in kept and (number, direction) not in kept:
            finding = replace(kept[main].finding, text=f"{kept[main].finding.text}; {twins[2]} too")
            kept[main] = kept[main]._replace(finding=finding)
    return kept


def none_moved(places: Iterable[Contrast], group: Moved, direction: int) -> bool:
    """Given all its places: whether a group's median moved only because others now make it up."""
    return all(not np.isnan(p.worse).all() and _size(p, group, direction) < 0.5 for p in places)


def _size(contrast: Contrast, moved: Moved, direction: int) -> float:
    """How far a curve moved at the points that a finding quotes, in floors."""
    sizes = (contrast.moved(direction) / contrast.floors[:, direction])[moved.points]
    return float(np.median(sizes[~np.isnan(sizes)])) if (~np.isnan(sizes)).any() else 0.0


def _covers(wider: Worded | None, own: Worded, direction: int) -> bool:
    """Whether a group's finding, or a main metric's, moved about as far as this one and so says it too."""
    if not (wider and _is_as_sure(wider, own)):
        return False
    if not np.array_equal(wider.moved.contrast.curve.sizes, own.moved.contrast.curve.sizes, equal_nan=True):
        return False
    if own.finding.state == "recovered":
        return True
    theirs, mine = (_size(worded.moved.contrast, own.moved, direction) for worded in (wider, own))
    return mine < 1.5 * theirs + 1


def _explains(part: Worded, total: Worded) -> bool:
    """Whether one kernel's or GEMM's finding accounts for half of the change in its total."""
    one, whole = part.finding, total.finding
    is_in_it = one.share is not None and (one.table, one.source) == (whole.table, whole.source)
    return is_in_it and _is_as_sure(part, total) and 2 * part.moved.importance > total.moved.importance


def _is_as_sure(one: Worded, other: Worded) -> bool:
    return one.finding.state == other.finding.state or one.finding.state in ("confirmed", "")
