"""The noise of earlier nights: a window's own, and that of the report around it. An incident is not noise."""

import numpy as np

from reportgen.judging.statistics.arrays import known_count, median
from reportgen.judging.statistics.levels import Levels
from reportgen.judging.statistics.noise import Noise, chance_of, noise_of, quantile, sample_of
from reportgen.model.arrays import Flags, Floats, Ints

NOISE_NIGHTS = 40
FAR = 12
"""A night is far off if it is so many times further from its level than most, and twice the floor."""
LONGEST_INCIDENT, LEAST_INCIDENT = 3, np.log(1.25)
"""An incident is one spell of at most so many far nights, which went at least this far."""

_WIDESPREAD = 0.15
"""A night that was an incident in this share of a report's windows is left out of the report's noise."""
_HABIT = 3
"""A window with so many far spells has two speeds, and says nothing about one that has none."""
_STEADY_NIGHTS = 10
_OWN_SCALE = 14
"""With fewer observations, a window that seems quieter than its report may only have been lucky."""


class PastNoise:
    """Of the 40 measurements before a streak of `length` that ends on `night`, and of its own."""

    def __init__(self, levels: Levels, night: int, length: int, floor: Floats) -> None:
        self._levels, self._night, self._length, self._floor = levels, night, length, floor
        self._reports: dict[bool, tuple[Noise, Flags, float]] = {}

    def of(self, windows: Ints) -> Noise:
        """Each window's own."""
        deviations = self._without_incidents(windows)
        noise = noise_of(deviations, self._floor[windows])
        return noise._replace(scale=np.maximum(noise.scale, self._scale(windows, deviations)))

    def scale(self, windows: Ints) -> Floats:
        """As `Noise.scale`, however small."""
        return self._scale(windows, self._without_incidents(windows))

    def chance(self, windows: Ints, distance: Floats, like_with_like: bool = False) -> Floats:
        """That noise puts one night so far off. Places are noisier, so they are set only among places.

        With `like_with_like`, a window that has been steady is not set among those that have two speeds.
        """
        own, is_place = self.of(windows), self._levels.is_place[windows]
        is_steady = (own.weight >= _STEADY_NIGHTS) & ~self._is_far(windows, own.deviations).any(1)
        is_steady &= like_with_like
        chance = np.ones(len(windows))
        for places, steady in set(zip(is_place.tolist(), is_steady.tolist(), strict=True)):
            report, has_two_speeds, _ = self._report(places)
            if steady:
                report = report.of(~has_two_speeds)
            at = (is_place == places) & (is_steady == steady)
            chance[at] = chance_of(distance[at], own.of(at), report)
        return chance

    def _scale(self, windows: Ints, deviations: Floats) -> Floats:
        own = np.nan_to_num(quantile(deviations, 0.75))
        borrowed = np.maximum(1 - known_count(deviations) / _OWN_SCALE, 0)
        for places in np.unique(self._levels.is_place[windows[borrowed > 0]]).tolist():
            at, usual = self._levels.is_place[windows] == places, self._report(places)[2]
            own[at] += borrowed[at] * np.maximum(usual - own[at], 0)
        return own

    def _report(self, places: bool) -> tuple[Noise, Flags, float]:
        """A sample of its windows, which of them have two speeds, and their usual scale."""
        if places not in self._reports:
            windows = sample_of(self._levels.seasoned(self._night, places))
            deviations, is_incident = self._deviations(windows)
            deviations[is_incident & (is_incident.sum(0) >= _WIDESPREAD * len(windows))] = np.nan
            usual = np.median(np.nan_to_num(quantile(deviations, 0.75))) if len(windows) else 0
            has_two_speeds = spells(self._is_far(windows, deviations)) >= _HABIT
            self._reports[places] = noise_of(deviations, self._floor[windows]), has_two_speeds, float(usual)
        return self._reports[places]

    def _without_incidents(self, windows: Ints) -> Floats:
        deviations, is_incident = self._deviations(windows)
        return np.where(is_incident, np.nan, deviations)

    def _deviations(self, windows: Ints) -> tuple[Floats, Flags]:
        """And which of them were an incident. Both have the shape (windows, observations)."""
        levels, stop = self._levels, self._levels.position[windows, self._night] + 1
        before = levels.deviations(windows, stop - self._length, NOISE_NIGHTS)
        within = np.abs(np.diff(levels.last(levels.values, windows, stop, self._length))) / np.sqrt(2)
        deviations = np.hstack([before, within])
        is_far = self._is_far(windows, deviations)
        is_far[:, NOISE_NIGHTS:] = False
        is_incident = is_one_incident(is_far) & (is_far & (deviations > LEAST_INCIDENT)).any(1)
        # Some node or other is often slow for a night, so for a place that is noise.
        return deviations, is_far & (is_incident & ~levels.is_place[windows])[:, None]

    def _is_far(self, windows: Ints, deviations: Floats) -> Flags:
        is_far: Flags = deviations > np.fmax(FAR * median(deviations), 2 * self._floor[windows])[:, None]
        return is_far


def spells(flags: Flags) -> Ints:
    """How many unbroken stretches of True each row has."""
    count: Ints = flags[:, 0] + (flags[:, 1:] & ~flags[:, :-1]).sum(1)
    return count


def is_one_incident(is_far: Flags) -> Flags:
    """For each row: whether its far nights are one brief spell."""
    return np.asarray((spells(is_far) == 1) & (is_far.sum(1) <= LONGEST_INCIDENT))
