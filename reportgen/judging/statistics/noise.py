"""How likely a change is to be noise. Nights and comparisons both rest on this.

Everything here is a cost: a logarithm, signed so that more is worse. Latency up 10% and bandwidth down 9%
both cost 0.095. A window is four neighbouring sizes of a curve. docs/method.md explains the method.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reportgen.judging.statistics.arrays import WINDOW, known_count, value_at
from reportgen.model.arrays import Flags, Floats, Ints

WORSE, BETTER = 0, 1
SIGNS = np.array([1.0, -1.0])
"""By direction."""
ChangeKey = tuple[int, int]
"""The number of a curve, and the direction in which it moved."""

NEARLY = 0.7
"""A deviation of this share of a change shows that noise can make such a change."""
_SETTLED = 10
"""So many observations tell a window's own noise. With fewer, it may be as noisy as any in the report."""
_PRIOR_WEIGHT = 4
_UPPER_QUARTILE_OF_T3 = 1.42
_SAMPLED_WINDOWS = 500
_CHANGES_TRIED = np.log1p([0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1, 2])


class Noise(NamedTuple):
    """What some windows did while nothing was changing."""

    deviations: Floats
    """Shape: (windows, observations). Absolute values, padded with NaN."""
    weight: Floats
    """For each window, how many independent observations those are worth."""
    scale: Floats
    """For each window, the deviation that three observations in four stay within."""

    def of(self, windows: Ints | Flags) -> "Noise":
        return Noise(*(field[windows] for field in self))


def noise_of(deviations: Floats, floor: Floats) -> Noise:
    """A fifth of the floor is the least noise that is believed, and half of it is assumed at first."""
    count = known_count(deviations)
    least = np.where(count > 0, floor / 5, floor / 2)
    return Noise(deviations, count.astype(float), np.fmax(quantile(deviations, 0.75), least))


def chance_of(distance: Floats, own: Noise, report: Noise, nearly: float = NEARLY) -> Floats:
    """For each window, the chance that noise puts one observation so far off, in a given direction.

    It is a weighted mean of four estimates: how often the window itself was nearly that far off; how often
    the report's windows were, in percent; how often they were in multiples of their own noise; and
    Student's distribution, which reaches beyond anything that was seen.
    """
    near = nearly * distance
    settled = np.minimum(own.weight / _SETTLED, 1)
    itself = (own.deviations >= near[:, None]).sum(1) / np.maximum(known_count(own.deviations), 1)
    in_percent = _share_beyond(report.deviations, near)
    in_multiples = _share_beyond(report.deviations / report.scale[:, None], NEARLY * distance / own.scale)
    student = 2 * _student_tail(_UPPER_QUARTILE_OF_T3 * distance / own.scale)
    weights = np.array([own.weight, 1 - settled, _SETTLED * settled**2, np.full(len(near), _PRIOR_WEIGHT)])
    chance: Floats = (weights * [itself, in_percent, in_multiples, student]).sum(0) / weights.sum(0) / 2
    return chance


def in_whole_report(chances: Floats, trials: int) -> Floats:
    """The chance that noise gives any curve of a report such a change, by Simes' rule.

    `chances` has one for each curve that moved. Curves that move together vouch for each other.
    """
    order = np.argsort(chances)
    scaled = chances[order] * trials / np.arange(1, len(order) + 1)
    adjusted = np.empty_like(chances)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def trials_in(curve_of_window: Ints) -> int:
    """How many separate chances noise has: the windows that do not overlap."""
    counts = np.bincount(curve_of_window)
    return max(int(((counts[counts > 0] + 2 * WINDOW - 2) // WINDOW).sum()), 1)


def sample_of(windows: Ints) -> Ints:
    """Enough windows, evenly spread, to stand for a report of any size."""
    return windows[:: len(windows) // _SAMPLED_WINDOWS + 1]


def least_seen(stands: Callable[[Floats], Flags], floor: Floats) -> Floats:
    """For each window, the least of some round changes that would stand; infinity if none would."""
    least = np.full(len(floor), np.inf)
    for change in _CHANGES_TRIED[::-1]:
        distance = np.maximum(change, floor)
        least = np.where(stands(distance), distance, least)
    return least


def best_of_each(curves: Ints, chances: Floats) -> Ints:
    """The position of each curve's smallest chance."""
    order = np.lexsort((chances, curves))
    best: Ints = order[np.diff(curves[order], prepend=-1) != 0]
    return best


def quantile(values: Floats, share: float) -> Floats:
    """Along the last axis, of the values that are known."""
    if not values.shape[-1]:
        return np.full(values.shape[:-1], np.nan)
    ordered, position = np.sort(values), share * (known_count(values) - 1)
    below, above = (value_at(ordered, whole(position).astype(np.int64)) for whole in (np.floor, np.ceil))
    return below + (above - below) * (position % 1)


def _share_beyond(observed: Floats, limits: Floats) -> Floats:
    known = np.sort(observed[~np.isnan(observed)])
    return (len(known) - np.searchsorted(known, limits)) / max(len(known), 1)


def _student_tail(t: Floats) -> Floats:
    """With three degrees of freedom."""
    x = t / np.sqrt(3)
    tail: Floats = np.maximum(0.5 - (x / (1 + x * x) + np.arctan(x)) / np.pi, 1e-12)
    return tail
