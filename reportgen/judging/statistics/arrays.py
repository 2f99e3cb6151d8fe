"""Array operations that work on many series at once. NaN means 'not measured' throughout."""

from collections.abc import Sequence

import numpy as np

from reportgen.model.arrays import Flags, Floats, Ints

WINDOW = 4
_FINE_ENOUGH = 0.01


def value_at(ordered: Floats, rank: Ints) -> Floats:
    """The value at a given position along the last axis. A negative position is the first."""
    return np.take_along_axis(ordered, np.maximum(rank, 0)[..., None], -1)[..., 0]


def known_count(values: Floats) -> Ints:
    count: Ints = (~np.isnan(values)).sum(-1)
    return count


def median(values: Floats) -> Floats:
    """Along the last axis. Many times faster than numpy's nanmedian, and silent where nothing is known."""
    ordered, count = np.sort(values), known_count(values)
    return (value_at(ordered, (count - 1) // 2) + value_at(ordered, count // 2)) / 2


def last_true(flags: Flags) -> Ints:
    """The position of the last True along the last axis, or -1."""
    return np.where(flags.any(-1), flags.shape[-1] - 1 - flags[..., ::-1].argmax(-1), -1)


def starts_of(lengths: Ints | Sequence[int]) -> Ints:
    """Where each begins if they are laid end to end: [3, 1, 2] gives [0, 3, 4]."""
    return np.asarray(np.cumsum(lengths) - lengths)


class Windows:
    """Every four neighbouring points of every curve. A curve of six has three windows; one of two has one."""

    def __init__(self, curve_of_point: Ints) -> None:
        starts = np.flatnonzero(np.diff(curve_of_point, prepend=-1))
        lengths = np.diff(starts, append=len(curve_of_point))
        counts = np.maximum(lengths - WINDOW + 1, 1)
        offsets = np.arange(counts.sum()) - np.repeat(starts_of(counts), counts)
        self.first: Ints = np.repeat(starts, counts) + offsets
        self.width: Ints = np.repeat(np.minimum(lengths, WINDOW), counts)
        self.curve: Ints = curve_of_point[self.first]

    def mean(self, values: Floats) -> Floats:
        """From shape (points, ...) to (windows, ...). NaN where under half of a window is known."""
        known = ~np.isnan(values)
        filled = np.where(known, values, 0.0)
        total, count = filled[self.first], known[self.first].astype(np.int8)
        for offset in range(1, WINDOW):
            wide = self.width > offset
            total[wide] += filled[self.first[wide] + offset]
            count[wide] += known[self.first[wide] + offset]
        enough = (self.width <= 2 * count.T).T
        return np.where(enough, total / np.maximum(count, 1), np.nan)

    def points(self, windows: Ints) -> Ints:
        """The points that any of these windows cover."""
        offsets = np.minimum(np.arange(WINDOW), self.width[windows, None] - 1)
        return np.unique(self.first[windows, None] + offsets)


def finest_metric(
    typical: Floats, largest: Floats, count: Ints | Floats, steps: Floats
) -> tuple[Ints, Floats]:
    """The metric to judge each point by, and the change that print rounding could make in it.

    The arguments have the shape (metrics, points). The best is the first that is printed finely enough, else
    the finest: at small sizes bandwidth rounds to 0.00, and latency takes over.
    """
    resolved = largest > steps
    usable = resolved & (count >= 0.9 * (count * resolved).max(0))
    coarseness = steps / np.maximum(typical - steps, steps / 2)
    metric = np.where(usable, np.maximum(coarseness, _FINE_ENOUGH), np.inf).argmin(0)
    # The margin keeps a change of exactly one step clear of float error.
    return metric, 1.01 * np.log1p(coarseness[metric, np.arange(len(metric))])
