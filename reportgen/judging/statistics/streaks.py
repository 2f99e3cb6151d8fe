"""The nightly test: whether a window's latest nights are too far from its level to be noise."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.judging.statistics.arrays import median
from reportgen.judging.statistics.levels import LEVEL_NIGHTS, Levels, level_error
from reportgen.judging.statistics.noise import NEARLY
from reportgen.judging.statistics.past import FAR, LEAST_INCIDENT, PastNoise, is_one_incident
from reportgen.model.arrays import Flags, Floats, Ints

LONGEST_STREAK = 10

_FURTHER_NIGHT = 0.6
"""Odd nights come in spells, so each night after a streak's first counts as this much of a new one."""
_FAR_BEYOND = 15
"""A change of so many times its noise is beyond doubt even in a noisy series."""
_MARGIN = 1
"""A step must clear the floor by so many times the noise of its median, and a drift by a quarter."""
_DRIFT_BACK = 30
_DRIFT_LENGTHS = (4, 6, 8, LONGEST_STREAK)


class Streaks(NamedTuple):
    """Windows whose last `length` measurements were all beyond the floor, in one direction."""

    curve: Ints
    window: Ints
    length: Ints
    baseline_end: Ints
    """The position before which lie the measurements of the level that it left."""
    size: Floats
    """The median distance from that level."""
    night_chance: Floats
    """The chance that noise puts one night so far off."""
    chance: Floats
    """The chance that noise makes the whole streak."""
    drift: Flags


def streaks(levels: Levels, night: int, sign: float, floor: Floats, but_for: list[int]) -> Streaks:
    """Every streak of up to ten measurements that ends on `night`, in order of curve, but for some curves."""
    measured = np.flatnonzero(levels.measured[:, night] & ~np.isin(levels.windows.curve, but_for))
    tonight, least = levels.position[measured, night], floor[measured]
    age, value = levels.age[measured, tonight], levels.values[measured, tonight]
    found = [Streaks(*(np.zeros(0, kind) for kind in (int, int, int, int, float, float, float, bool)))]
    for length, back, drift in _baselines(age):
        end = np.clip(tonight - back, 0, tonight).astype(np.int64)
        level = levels.level[measured, end]
        at = np.flatnonzero((back >= length - 1) & (back < age) & (sign * (value - level) > least))
        away = sign * (levels.last(levels.values, measured[at], tonight[at] + 1, length) - level[at, None])
        if (unbroken := away.min(1) > least[at] / (2 if drift else 1)).any():
            windows, end, away = measured[at[unbroken]], end[at[unbroken]], away[unbroken]
            chances = _chances(levels, windows, end, sign * away, night, floor, drift)
            lengths, drifts = np.full(len(windows), length), np.full(len(windows), drift)
            curves = levels.windows.curve[windows]
            found.append(Streaks(curves, windows, lengths, end, median(away), *chances, drifts))
    fields = [np.concatenate(field) for field in zip(*found, strict=True)]
    order = np.argsort(fields[0], kind="stable")
    return Streaks(*(field[order] for field in fields))


def _baselines(age: Ints) -> Iterator[tuple[int, Ints, bool]]:
    """Each length of streak, how many measurements back its level is taken, and whether that is for a drift.

    A step is measured from the level just before it. A drift takes that level along, so it is measured from
    the level of 30 nights earlier, which must rest on ten nights at least. It may dip to half the floor.
    """
    for length in range(1, LONGEST_STREAK + 1):
        yield length, np.full(len(age), length - 1), False
    for length in _DRIFT_LENGTHS:
        yield length, np.minimum(age - LEVEL_NIGHTS // 2, _DRIFT_BACK + length), True


def _chances(
    levels: Levels, windows: Ints, end: Ints, off: Floats, night: int, floor: Floats, drift: bool
) -> tuple[Floats, Floats]:
    """The chances that noise puts one night so far `off`, and that it makes the whole streak."""
    length, age, away = off.shape[1], levels.age[windows, end].astype(np.int64), np.abs(off)
    size, mildest = median(away), np.maximum(away.min(1), floor[windows])
    # One wild night must not carry a streak.
    distance = np.minimum(size, 2 * mildest) / level_error(age)
    past = PastNoise(levels, night, length, floor)
    once, scale = past.chance(windows, distance, like_with_like=length == 1), past.scale(windows)
    # It may as well be the few nights behind a young level that were odd.
    chance = streak_chance(once, length) + streak_chance(once, age)

    baseline = levels.last(levels.values, windows, end, LEVEL_NIGHTS) - levels.level[windows, end, None]
    counted = np.arange(LEVEL_NIGHTS, 0, -1) <= age[:, None]
    is_rival = (np.sign(off[:, :1]) * baseline >= NEARLY * mildest[:, None]) & counted
    is_far = mildest > np.maximum(FAR * scale, LEAST_INCIDENT)
    was_incident = (
        is_far & is_one_incident(is_rival) & (is_rival.sum(1) <= age / 2) & ~levels.is_place[windows]
    )
    rivals = np.where(was_incident, 0, is_rival.sum(1))
    # Only a quiet series is trusted not to do what it has never done before.
    is_noisy = (rivals > 0) | ((scale > floor[windows]) & (mildest < _FAR_BEYOND * scale))
    chance = np.maximum(chance, _by_rank(rivals, counted.sum(1), length) * is_noisy)

    margin = floor[windows] / 4 if drift else _MARGIN * scale / np.sqrt(length)
    return once, np.where(size > floor[windows] + margin, chance, 1)


def streak_chance(once: Floats, nights: Ints | int) -> Floats:
    chance: Floats = once ** (1 + _FURTHER_NIGHT * (nights - 1))
    return chance


def _by_rank(rivals: Ints, nights: Ints, length: int) -> Floats:
    """The chance that the last `length` nights are all among the odd ones, if nights come in any order."""
    more = np.arange(1, length + 1)
    chance: Floats = ((rivals[:, None] + more) / (nights[:, None] + more)).prod(1)
    return chance
