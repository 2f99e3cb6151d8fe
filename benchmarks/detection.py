"""How often the verdicts are right, on real repeats and histories, and on seeded noise.

    python benchmarks/detection.py [--effort 4] [--seed 0] [--noise ../shared/corpus/noise]

It drives the tests that `compare` and `nightly` use, at the default floor, and exits 1 if a target is missed.
The targets are for the noise on which the constants were chosen. `--noise` is a folder of files with
the columns series (`curve@size`), run, value and better.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from reportgen.judging.statistics.arrays import Windows, median
from reportgen.judging.statistics.detector import Detector
from reportgen.judging.statistics.differences import differences
from reportgen.judging.statistics.noise import WORSE
from reportgen.judging.statistics.shifts import Shift
from reportgen.model.arrays import Floats, Ints
from reportgen.model.settings import HistorySettings

FLOOR = np.log1p(HistorySettings().floor)
CURVES, SIZES, NOISE, QUIET_NIGHTS = 72, 27, 0.02, 30
SPAN = 10
"""Hindsight compares the ten runs after a night with the ten before."""


class Target(NamedTuple):
    what: str
    at_least: float = 0.0
    at_most: float = 1.0


Outcomes = Iterator[tuple[Target, list[bool]]]

FALSE_TRIPS = {
    runs: Target(f"compare, nothing changed, {runs} a side: the gate trips", at_most=most)
    for runs, most in ((1, 0.15), (2, 0.07), (5, 0.05))
}
STEPS_THAT_STAND = {
    (runs, step): Target(f"compare, {runs} a side: steps of {step:.0%} that stand", least)
    for runs, step, least in ((2, 0.25, 0.6), (5, 0.1, 0.85), (5, 0.25, 0.95))
}


class Report(NamedTuple):
    costs: Floats
    """Points by runs."""
    curve_of: Ints

    @classmethod
    def read(cls, path: Path) -> "Report":
        rows = pd.read_csv(path).query("value > 0")
        parts = rows["series"].str.partition("@")
        rows = rows.assign(curve=parts[0], size=pd.to_numeric(parts[2]).fillna(0))
        rows["cost"] = np.log(rows["value"]) * np.where(rows["better"] == "lower", 1, -1)
        table = rows.pivot_table("cost", ["curve", "size"], "run")
        return cls(table.to_numpy(), pd.factorize(table.index.get_level_values("curve"))[0])

    def shuffled(self, random: Generator, runs: int) -> "Report":
        return Report(random.permutation(self.costs, axis=1)[:, :runs], self.curve_of)

    def steady(self, random: Generator, step: float) -> list[int]:
        """Up to a quarter of the curves, among those whose noise is under a third of a step."""
        noise = (
            pd.Series(1.48 * median(np.abs(self.costs - median(self.costs)[:, None])))
            .groupby(self.curve_of)
            .median()
        )
        chosen = random.permutation(np.flatnonzero(noise < np.log1p(step) / 3))[: max(len(noise) // 4, 1)]
        return list(map(int, chosen))

    def slowed(self, curves: list[int], start: int, step: float) -> "Report":
        where = np.isin(self.curve_of, curves)[:, None] & (np.arange(self.costs.shape[1]) >= start)
        return Report(self.costs + where * np.log1p(step), self.curve_of)

    def standing(self) -> set[int]:
        """The curves that `compare` calls regressions, with the first half of the runs as the base."""
        windows, floors = Windows(self.curve_of), np.full((len(self.costs), 2), FLOOR)
        old, new = np.hsplit(self.costs, 2)
        no_history, one_suite = np.zeros((len(windows.curve), 0)), np.zeros_like(windows.curve)
        found = differences(old, new, floors, windows, no_history, one_suite)
        return set(windows.curve[found.stands[WORSE]].tolist())

    def nights(self, first: int = 0) -> list[dict[int, Shift]]:
        """For each night, the curves that are suspect or confirmed to be worse. Nothing is accepted."""
        detector = Detector(self.costs, self.curve_of, np.full((len(self.costs), 2), FLOOR))
        found: list[dict[int, Shift]] = [{} for _ in range(first)]
        for night in range(first, self.costs.shape[1]):
            detector.step(night)
            worse = (shift for shift in detector.shifts().values() if shift.direction == WORSE)
            found.append({shift.curve: shift for shift in worse if shift.state in ("suspect", "confirmed")})
        return found


def confirmed(nights: list[dict[int, Shift]]) -> set[int]:
    return {curve for night in nights for curve, shift in night.items() if shift.state == "confirmed"}


def comparisons(report: Report, random: Generator, trials: int) -> Outcomes:
    count = report.costs.shape[1]
    for runs, target in ((runs, target) for runs, target in FALSE_TRIPS.items() if 2 * runs <= count):
        yield target, [bool(report.shuffled(random, 2 * runs).standing()) for _ in range(trials)]
    for (runs, step), target in STEPS_THAT_STAND.items():
        for _ in range(trials // 3 if 2 * runs <= count else 0):
            curves = report.steady(random, step)
            found = report.shuffled(random, 2 * runs).slowed(curves, runs, step).standing()
            yield target, [curve in found for curve in curves]


def repeats_as_nights(report: Report, random: Generator) -> Outcomes:
    """Of 28 nights, the last 14 count. Steps begin on the 21st."""
    quiet = report.shuffled(random, 28)
    nights = quiet.nights()[14:]
    yield Target("repeats as nights: the gate trips", at_most=0.02), [bool(confirmed([n])) for n in nights]
    yield Target("repeats as nights: the subject raises an alarm", at_most=0.05), list(map(bool, nights))
    for step, by, least in ((0.25, 2, 0.6), (0.1, 5, 0.8)):
        curves = [curve for curve in report.steady(random, step) if curve not in nights[5]]
        found = confirmed(
            Report(quiet.costs[:, : 20 + by], quiet.curve_of).slowed(curves, 20, step).nights()[20:]
        )
        yield (
            Target(f"repeats as nights: steps of {step:.0%} confirmed by night {by}", least),
            [c in found for c in curves],
        )


def lasting_shifts(costs: Floats, least: float) -> list[int]:
    """The runs at which a series got worse for good, in hindsight.

    The medians of the ten runs before and after differ by `least`, and eight of each ten, with the two at the
    boundary, lie on their own side of the midpoint.
    """
    runs, found = np.flatnonzero(~np.isnan(costs)), list[int]()
    for at in range(SPAN, len(runs) - SPAN + 1):
        before, after = costs[runs[at - SPAN : at]], costs[runs[at : at + SPAN]]
        step, middle = np.median(after) - np.median(before), (np.median(after) + np.median(before)) / 2
        is_sharp = (
            before[-1] <= middle < after[0] and min((before <= middle).sum(), (after > middle).sum()) >= 8
        )
        if step >= least and is_sharp and not (found and runs[at] - found[-1] < SPAN):
            found.append(int(runs[at]))
    return found


def history(report: Report) -> Outcomes:
    """Of series with one point each. The first ten and last five runs do not count."""
    nights = report.nights()
    counted = range(SPAN, len(nights) - 5)
    eventful = {
        run + later for costs in report.costs for run in lasting_shifts(costs, FLOOR) for later in range(4)
    }
    for night in counted:
        fresh = confirmed(nights[night : night + 1]) - confirmed(nights[night - 1 : night])
        if night not in eventful:
            is_calm = not fresh and all(shift.state == "confirmed" for shift in nights[night].values())
            yield Target("real histories: quiet nights with no suspect or new confirmation", 0.87), [is_calm]
        for curve in fresh:
            costs = report.costs[curve]
            old, new = (v[~np.isnan(v)] for v in (costs[: nights[night][curve].since], costs[night + 1 :]))
            if len(new) >= 5:
                rise = np.median(new[:SPAN]) - min(np.median(old[-SPAN:]), np.median(old[-3 * SPAN :]))
                yield Target("real histories: confirmations that lasted 10 runs", 0.9), [bool(rise >= FLOOR)]
    for curve, costs in enumerate(report.costs):
        found = [curve in confirmed(nights[run : run + SPAN]) for run in lasting_shifts(costs, np.log(1.1))]
        yield Target("real histories: lasting shifts of 10% confirmed within 10 runs", 0.92), found


def seeded(random: Generator) -> Outcomes:
    """Half of the noise's variance is common to a curve. A quarter of the curves change, at four sizes."""

    def nights(changes: Floats) -> list[dict[int, Shift]]:
        count = QUIET_NIGHTS + len(changes)
        costs = (
            (random.normal(size=(CURVES, 1, count)) + random.normal(size=(CURVES, SIZES, count)))
            * NOISE
            / np.sqrt(2)
        )
        costs[: CURVES // 4, 10:14, QUIET_NIGHTS:] += np.log1p(changes)
        report = Report(costs.reshape(-1, count), np.repeat(np.arange(CURVES), SIZES))
        return report.nights(QUIET_NIGHTS)[QUIET_NIGHTS:]

    for target, changes in (
        (Target("seeded: steps of 10% confirmed on night 2", 0.95), np.array([0.1, 0.1])),
        (Target("seeded: drifts of 0.5% a night confirmed before 10%", 0.95), 0.005 * np.arange(1, 20)),
        (Target("seeded: spikes of 30% for one night confirmed", at_most=0.01), np.array([0.3, 0, 0])),
    ):
        found = confirmed(nights(changes))
        yield target, [curve in found for curve in range(CURVES // 4)]
    yield (
        Target("seeded: quiet nights with a false suspect", at_most=0.05),
        list(map(bool, nights(np.zeros(10)))),
    )


def real(folder: Path, random: Generator, effort: int) -> Outcomes:
    for report in map(Report.read, sorted(folder.glob("repeats_*.csv"))):
        yield from comparisons(report, random, 30 * effort)
        for _ in range(3 * effort if report.costs.shape[1] >= 28 else 0):
            yield from repeats_as_nights(report, random)
    for report in map(Report.read, sorted(folder.glob("history_*.csv"))):
        yield from history(report)


def rates(*outcomes: Outcomes) -> dict[Target, list[bool]]:
    found = defaultdict(list)
    for target, hits in (outcome for some in outcomes for outcome in some):
        found[target] += hits
    return found


def is_met(target: Target, hits: list[bool]) -> bool:
    return target.at_least <= sum(hits) / len(hits) <= target.at_most


def main() -> int:
    parser = argparse.ArgumentParser(description="Measures how often the verdicts are right.")
    parser.add_argument("--effort", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--noise", type=Path, default=Path("../shared/corpus/noise"))
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    if not options.noise.is_dir():
        print(f"No real noise in {options.noise}; only the seeded histories are run.", file=sys.stderr)
    found = rates(
        real(options.noise, random, options.effort),
        *(seeded(random) for _ in range(5 * options.effort)),
    )
    for target, hits in sorted(found.items()):
        goal = f"at least {target.at_least:.0%}" if target.at_least else f"at most {target.at_most:.0%}"
        missed = "" if is_met(target, hits) else "  MISSED"
        print(f"{target.what:<68}{np.mean(hits):>7.1%} of {len(hits):<6,}  {goal}{missed}")
    return 0 if all(is_met(*rate) for rate in found.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
