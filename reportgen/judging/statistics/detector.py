"""Follows every curve from night to night: which have shifted, which may have, and which came back."""

from collections.abc import Iterable

import numpy as np

from reportgen.judging.statistics.arrays import last_true
from reportgen.judging.statistics.jumps import jumps, recent_jumps
from reportgen.judging.statistics.levels import Levels
from reportgen.judging.statistics.noise import (
    BETTER,
    SIGNS,
    WORSE,
    ChangeKey,
    best_of_each,
    chance_of,
    in_whole_report,
    least_seen,
    sample_of,
    trials_in,
)
from reportgen.judging.statistics.past import PastNoise
from reportgen.judging.statistics.shifts import Shift, recovery_of, shift_of
from reportgen.judging.statistics.streaks import LONGEST_STREAK, Streaks, streak_chance, streaks
from reportgen.model.arrays import Flags, Floats, Ints

CONFIRMED = 0.005
SUSPECT = 0.01
"""With `CONFIRMED`: the chance that noise gives any curve of the report such a streak on one night."""

_YOUNG = 5
"""With fewer nights than this, noise is not known, so any change of twice the floor is a suspect."""
_BRIEF = 2
"""A shift that lasts no longer than this leaves its curve's level as it was."""
_IMPROVEMENT_NIGHTS = 5


class Detector:
    def __init__(
        self,
        costs: Floats,
        curve_of: Ints,
        floors: Floats,
        breaks: Flags | None = None,
        is_place: Flags | None = None,
    ) -> None:
        """`costs` has the shape (points, nights). `floors`, the least changes that count, has (points,
        directions).

        `is_place` marks the curves that are one place of a group.
        """
        none = np.zeros((curve_of.max(initial=-1) + 1, costs.shape[1]), bool)
        self.levels = Levels(
            costs, curve_of, none if breaks is None else breaks, none[:, 0] if is_place is None else is_place
        )
        self._floors = np.ascontiguousarray(self.levels.windows.mean(floors).T)
        self.open: dict[ChangeKey, Shift] = {}
        """The confirmed shifts."""
        self._passing: dict[ChangeKey, Shift] = {}
        """The suspects, and the shifts that have just ended."""
        self._onsets: dict[ChangeKey, int] = {}
        """The first night of every streak, even one that is probably noise, since someone may accept it."""

    def shifts(self) -> dict[ChangeKey, Shift]:
        """What there is to report after the latest step."""
        return self._passing | self.open

    def may_have_worsened(self, change: ChangeKey) -> Shift | None:
        """The suspected further step of a confirmed shift."""
        return self._passing.get(change) if change in self.open else None

    def step(self, night: int) -> None:
        """Judges a night. Nights are taken in order, and a curve that was not measured stays as it was."""
        measured = self.levels.measured[:, night]
        curves = self.levels.windows.curve[measured]
        seen, trials = set(curves.tolist()), trials_in(curves)
        self._passing = {c: s for c, s in self._passing.items() if s.state == "suspect" and c[0] not in seen}
        self._onsets = {change: onset for change, onset in self._onsets.items() if change[0] not in seen}
        watched = [shift for shift in self.open.values() if measured[shift.windows].any()]
        if level_shifts := [shift for shift in watched if not shift.jumps]:
            self._close(level_shifts, night, trials)
        self._follow_jumps([shift for shift in watched if shift.jumps], night)
        jumping = [shift.curve for shift in self.open.values() if shift.jumps]
        for direction in (WORSE, BETTER):
            found = streaks(self.levels, night, SIGNS[direction], self._floors[direction], jumping)
            chance = np.where(found.length > 1, found.chance, np.inf)
            best = best_of_each(found.curve, chance)
            confirmed = best[in_whole_report(chance[best], trials) < CONFIRMED]
            for at in confirmed.tolist():
                self._confirm(shift_of(self.levels, found, at, direction, night, self._floors[direction]))
            others = np.flatnonzero(~found.drift & ~np.isin(found.curve, found.curve[confirmed]))
            self._suspect(found, others, direction, night, trials)
        self.levels.refit()

    def accept(self, changes: Iterable[ChangeKey]) -> None:
        """Makes the present level of these curves their baseline, if they moved in these directions."""
        for change in changes:
            self._passing.pop(change, None)
            if not self.open.pop(change, None) and change in self._onsets:
                self.levels.breaks[change[0], self._onsets.pop(change)] = True
        self.levels.refit()

    def reopen(self, shift: Shift) -> None:
        """For one that was confirmed before the nights at hand."""
        self.open[shift.curve, shift.direction] = shift

    def begin_level(self, curves: list[int], night: int) -> None:
        self.levels.breaks[curves, night] = True
        self.levels.refit()

    def visible(self, night: int) -> Floats:
        """For a sample of the windows, the least step that would be confirmed on its second night."""
        measured = np.flatnonzero(self.levels.measured[:, night])
        windows, floor = sample_of(self.levels.seasoned(night, False)), self._floors[WORSE]
        noise = PastNoise(self.levels, night, 1, floor).of(windows)
        limit = CONFIRMED / trials_in(self.levels.windows.curve[measured])
        return least_seen(
            lambda size: (
                (streak_chance(chance_of(size, noise, noise), 2) < limit)
                & (size > floor[windows] + noise.scale)
            ),
            floor[windows],
        )

    def _follow_jumps(self, known: list[Shift], night: int) -> None:
        """A curve that keeps jumping is one shift, until it has stopped."""
        for shift in known:
            nights, is_slow = recent_jumps(self.levels, shift, night)
            if not is_slow.any():
                self._passing[shift.curve, WORSE] = self.open.pop((shift.curve, WORSE))._replace(
                    state="recovered"
                )
                self.levels.breaks[shift.curve, nights[0]] = True
        for shift in jumps(self.levels, night, self._floors[WORSE]):
            change = shift.curve, WORSE
            earlier = self.open.get(change)
            was_accepted = not earlier and last_true(self.levels.breaks[shift.curve]) == shift.onset
            if not was_accepted:
                self._passing.pop(change, None)
                self.open[change] = earlier._replace(jumps=True) if earlier else shift
                self.levels.breaks[shift.curve, shift.onset] = True
        self.levels.refit()

    def _confirm(self, shift: Shift) -> None:
        """Further changes are judged against the new level."""
        self.levels.breaks[shift.curve, shift.onset] = True
        change, opposite = (shift.curve, shift.direction), self.open.get((shift.curve, 1 - shift.direction))
        if opposite and self._only_undoes(shift, opposite):
            return
        if earlier := self.open.get(change):
            windows, firsts = np.unique(np.append(earlier.windows, shift.windows), return_index=True)
            before = np.append(earlier.before, shift.before)[firsts]
            shift = earlier._replace(news=shift.news, windows=windows, before=before, steps=earlier.steps + 1)
        self.open[change] = shift

    def _only_undoes(self, shift: Shift, opposite: Shift) -> bool:
        """Whether it is just a step back towards the level that an open shift left."""
        windows, _, theirs = np.intersect1d(shift.windows, opposite.windows, return_indices=True)
        now = self.levels.values[windows, self.levels.position[windows, shift.news]]
        past_it = SIGNS[shift.direction] * (now - opposite.before[theirs])
        beyond = past_it > self._floors[shift.direction, windows]
        return 2 * len(windows) >= len(shift.windows) and not beyond.any()

    def _suspect(self, found: Streaks, among: Ints, direction: int, night: int, trials: int) -> None:
        """Of each curve's streaks, the least likely counts; of equals, the longest."""
        among = among[np.argsort(-found.length[among], kind="stable")]
        best = among[best_of_each(found.curve[among], found.chance[among])]
        windows, length, size = found.window[best], found.length[best], found.size[best]
        position = self.levels.position[windows, night]
        onsets = self.levels.night[windows, position - length + 1].tolist()
        changes = [(curve, direction) for curve in found.curve[best].tolist()]
        self._onsets.update(zip(changes, onsets, strict=True))
        if direction == BETTER:
            return
        is_unlikely = in_whole_report(found.chance[best], trials) < SUSPECT
        is_unknown = (position < _YOUNG) & (size > 2 * self._floors[WORSE, windows])
        for at in best[is_unlikely | is_unknown].tolist():
            lengths = np.arange(found.length[at] + 1, LONGEST_STREAK)
            too_few = streak_chance(found.night_chance[at], lengths) * trials >= CONFIRMED
            shift = shift_of(self.levels, found, at, direction, night, self._floors[direction])
            more_nights = 1 + int(too_few.sum())
            self._passing[shift.curve, direction] = shift._replace(state="suspect", nights=more_nights)

    def _close(self, shifts: list[Shift], night: int, trials: int) -> None:
        """Ends the shifts that recovered or turned out to be noise, and improvements that are old news."""
        recovery, breaks = recovery_of(self.levels, shifts, night, self._floors), self.levels.breaks
        for shift, returned, has_faded, doubt in zip(shifts, *recovery, strict=True):
            change, is_noise = (shift.curve, shift.direction), doubt * trials > SUSPECT
            is_back, returned = returned >= 0, returned if returned > shift.onset else night
            if is_back or has_faded or is_noise:
                del self.open[change]
                has_recovered = is_back or has_faded
                self._passing[change] = shift._replace(state="recovered" if has_recovered else "withdrawn")
                if shift.onset >= 0 and (is_noise or returned - shift.onset <= _BRIEF):
                    breaks[shift.curve, shift.onset :] = False
                elif is_back:
                    breaks[shift.curve, returned] = True
            elif shift.direction == BETTER and _is_old_news(shift, night):
                del self.open[change]
        self.levels.refit()


def _is_old_news(improvement: Shift, night: int) -> bool:
    """One that has outlasted the level that it left is the norm, and to undo it is a regression."""
    return night - improvement.news >= _IMPROVEMENT_NIGHTS or night - improvement.onset > improvement.support
