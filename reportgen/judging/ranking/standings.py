"""Every contender's speed on every test, and the league that follows from that."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.points import cost_of, in_finest_metric, points_of
from reportgen.judging.ranking.contenders import CONTENDER, with_contenders
from reportgen.judging.ranking.matching import matched
from reportgen.judging.results import Metric, ResultTable, results_of
from reportgen.kinds import RESULT_TABLES
from reportgen.kinds.steps import comparable
from reportgen.model.frames import group_by
from reportgen.model.run import Run
from reportgen.model.settings import Settings
from reportgen.model.tables import TESTS
from reportgen.model.words import in_natural_order

_LEAST_MARGIN = 0.01
_SIZE_RANGES = (8 * 2**10, 2**20)
"""Up to the first, latency rules; beyond the second, bandwidth."""
_QUANTILES = {"low": 0.1, "median": 0.5, "high": 0.9}
"""A spread leaves out the extremes, so that one stray repeat does not make everything a tie."""
_UNLIKE_PLACES_AGREE_WITHIN = 0.25
_ENTRY = ["test", "contender", "entry"]


class Contest(NamedTuple):
    """One test over one range of sizes."""

    test: int
    sizes: tuple[float, float]
    winner: str
    runner_up: str
    margin: float
    """How much faster the winner is: 0.1 is 10%."""
    spread: float | None
    is_tie: bool


class Lead(NamedTuple):
    """A stretch of one test's sizes at which one contender wins, or ties."""

    winner: str
    sizes: tuple[float, float]


class Unlike(NamedTuple):
    """One contender's logs of a test, for which no one number can stand."""

    test: int
    contender: str
    logs: list[str]
    """What tells them apart."""


@dataclass(frozen=True, eq=False)
class Standings:
    contenders: list[str]
    tests: dict[int, str]
    """Their names, in order."""
    metrics: dict[int, tuple[Metric, ...]]
    """For each test."""
    cells: pd.DataFrame
    """A row for each `test`, `point` and `contender`: its `size`; the logarithm of its `speed`, of the
    `spread` of its repeats if it has any, and of the change that `rounding` could make."""
    points: list[pd.DataFrame]
    """What those were made from, once for each metric."""
    floor: float
    notes: list[str]
    matched_across: list[str]
    """What changes with the contender, and so does not keep tests apart."""
    entries: dict[str, list[str]]
    """For each contender that has several, such as a cloud's services. Its fastest counts in each test."""
    unranked: int
    """The number of files whose results belong to no contender."""
    without_results: list[str]
    """The contenders whose tests all failed."""
    lacking: dict[str, list[int]]
    """For each contender that has any: the tests that others ran and it did not."""
    unlike: list[Unlike]
    """These are not among the cells."""
    is_scored: bool

    @cached_property
    def _shared(self) -> pd.DataFrame:
        """The cells at the points that every contender that ran the test has."""
        count = self.cells.groupby("point")["contender"].transform("size")
        return self.cells[
            (count == self.cells.groupby("test")["contender"].transform("nunique")) & (count > 1)
        ]

    @cached_property
    def speeds(self) -> pd.DataFrame:
        """Tests by contenders. Speed against the best, over the sizes that all of them ran."""
        speeds = self._shared.groupby(["test", "contender"])["speed"].mean().unstack()
        speeds = speeds.reindex(index=list(self.tests), columns=self.contenders)
        return pd.DataFrame(np.exp(speeds.sub(speeds.max(axis=1), axis=0)))

    @cached_property
    def scored(self) -> list[int]:
        """The tests that every contender has a speed in."""
        return self.speeds.dropna().index.tolist() if self.is_scored else []

    @cached_property
    def scores(self) -> "pd.Series[float]":
        """Best first. Empty if no test is scored."""
        scores = pd.Series(np.exp(np.log(self.speeds.loc[self.scored]).mean()))
        return scores.dropna().sort_values(ascending=False, kind="stable")

    @cached_property
    def contests(self) -> list[Contest]:
        """For each test's small, middling and large sizes."""
        sizes = self._shared["size"].fillna(0)
        return self._contests(self._shared.assign(range=np.searchsorted(_SIZE_RANGES, sizes)))

    @cached_property
    def leads(self) -> dict[int, list[Lead]]:
        """For each test with sizes, from its smallest. A tie at one size ends nobody's lead."""
        sized = self._shared[self._shared["size"] > 0]
        wins = [
            contest for contest in self._contests(sized.assign(range=sized["size"])) if not contest.is_tie
        ]
        leads: dict[int, list[Lead]] = {}
        for (test, winner), stretch in groupby(wins, attrgetter("test", "winner")):
            sizes = [contest.sizes[0] for contest in stretch]
            leads.setdefault(test, []).append(Lead(winner, (sizes[0], sizes[-1])))
        return leads

    def _contests(self, shared: pd.DataFrame) -> list[Contest]:
        """One for each `test` and `range` of these cells."""
        speeds = shared.groupby(["test", "range", "contender"], sort=False)["speed"].mean().reset_index()
        best_first = speeds.sort_values("speed", ascending=False, kind="stable").groupby(["test", "range"])
        first, second = (best_first.nth(place).set_index(["test", "range"]) for place in (0, 1))
        finalists = shared.merge(best_first.head(2)[["test", "range", "contender"]])
        at_points = finalists.groupby(["test", "range", "point"])[["size", "spread", "rounding"]].max()
        ranges = at_points.groupby(["test", "range"]).agg(
            smallest=("size", "min"),
            largest=("size", "max"),
            spread=("spread", "median"),
            rounding=("rounding", "median"),
        )
        ranges = ranges.assign(
            winner=first["contender"], runner_up=second["contender"], lead=first["speed"] - second["speed"]
        )
        least = ranges["spread"].clip(lower=_LEAST_MARGIN).fillna(np.log1p(self.floor))
        ranges["is_tie"] = ranges["lead"] <= np.maximum(least, ranges["rounding"])
        position = {test: at for at, test in enumerate(self.tests)}
        contests = [
            Contest(
                row["test"],
                (row["smallest"], row["largest"]),
                row["winner"],
                row["runner_up"],
                float(np.expm1(row["lead"])),
                None if np.isnan(row["spread"]) else float(np.expm1(row["spread"])),
                row["is_tie"],
            )
            for row in ranges.reset_index().to_dict("records")
        ]
        return sorted(contests, key=lambda contest: position[contest.test])

    def lacking_sizes(self) -> "pd.Series[int]":
        """In how many of its tests each contender has fewer sizes than another, as after a crash."""
        sizes = self.cells.groupby(["test", "contender"], sort=False).size()
        return sizes[sizes < sizes.groupby("test").transform("max")].groupby("contender", sort=False).size()

    def curves(self, test: int) -> tuple[Metric, pd.DataFrame]:
        """The first metric that most contenders have, and its `low`, `median` and `high` in its logged unit,
        by `size` and `contender`."""
        metrics = self.metrics[test]
        every = [points[points["test"] == test] for points in self.points[: len(metrics)]]
        number = int(
            np.argmax([points.loc[points["value"] > 0.01, "contender"].nunique() for points in every])
        )
        values = every[number].dropna(subset="value").groupby(["size", "contender"], dropna=False)["value"]
        curves = pd.DataFrame({name: values.quantile(share) for name, share in _QUANTILES.items()})
        return metrics[number], curves / metrics[number].scale


def standings_of(run: Run, name: str, settings: Settings) -> Standings | None:
    """None if no contender has a result that is better one way than the other."""
    run, notes = comparable(run, name)
    run = with_contenders(run, name, settings)
    tables = {table.name: run.tables[table.name].dropna(subset=CONTENDER) for table in RESULT_TABLES}
    tables[TESTS.name] = run.tests[:0]
    results = results_of(tables, settings, (*run.layout, CONTENDER))
    if results.measured.empty:
        return None
    found, ignored = matched(results.measured, name)
    points = _points(results, found, settings)
    is_across_suites = name == "suite"
    cells = _cells(points)
    fastest = _fastest_entries(cells)
    unlike = _unlike(found, _of_entries(cells, fastest), is_across_suites)
    pairs = [(one.test, one.contender) for one in unlike]
    ranked = fastest[~pd.MultiIndex.from_frame(fastest[["test", "contender"]]).isin(pairs)]
    firsts = found.join(results.frame["metrics"]).drop_duplicates("test")
    names = dict(zip(firsts["test"], firsts["name"], strict=True))
    tests = dict(sorted(names.items(), key=lambda test: in_natural_order(test[1])))
    ran = {str(contender): set(own) for contender, own in found.groupby("contender", sort=False)["test"]}
    entries = found.groupby("contender", sort=False)["entry"]
    failed = run.tests.loc[run.tests["status"] == "failed", CONTENDER].dropna().unique()
    return Standings(
        contenders=list(ran),
        tests=tests,
        metrics=dict(zip(firsts["test"], firsts["metrics"], strict=True)),
        cells=_of_entries(cells, ranked),
        points=[_of_entries(own, ranked) for own in points],
        floor=settings.history.floor,
        notes=notes,
        matched_across=ignored,
        entries={str(one): own.unique().tolist() for one, own in entries if own.nunique() > 1},
        unranked=_files_without_contender(run),
        without_results=[contender for contender in failed if contender not in ran],
        lacking={
            one: [test for test in tests if test not in own] for one, own in ran.items() if own != set(tests)
        },
        unlike=unlike,
        is_scored=not (is_across_suites and unlike),
    )


def _fastest_entries(cells: pd.DataFrame) -> pd.DataFrame:
    """The columns `_ENTRY`, with a row for each test and contender."""
    ahead = cells["speed"] - cells.groupby(["point", "contender"])["speed"].transform("mean")
    entries = cells.assign(ahead=ahead).groupby(_ENTRY, as_index=False)[["ahead"]].mean()
    return entries.sort_values("ahead", ascending=False).drop_duplicates(["test", "contender"])[_ENTRY]


def _of_entries(rows: pd.DataFrame, entries: pd.DataFrame) -> pd.DataFrame:
    return rows.merge(entries[_ENTRY].drop_duplicates())


def _unlike(found: pd.DataFrame, cells: pd.DataFrame, is_across_suites: bool) -> list[Unlike]:
    """Logs whose names or settings differ are repeats only if they agree. Across suites even that is not
    enough, since a suite's logs of one operation may be of other memory or another link."""
    repeated = cells.dropna(subset="spread")
    is_wide = repeated["spread"] > np.log1p(_UNLIKE_PLACES_AGREE_WITHIN)
    shares = is_wide.groupby([repeated["test"], repeated["contender"]]).mean()
    disagree = set(shares.index[shares > 0.5])
    contested = found[found.groupby("test")["contender"].transform("nunique") > 1]
    logs = contested if is_across_suites else _of_entries(contested, cells)
    logs = logs.drop_duplicates([*_ENTRY, "variant"])
    unlike = []
    for (test, contender), own in group_by(
        logs[logs.duplicated(["test", "contender"], keep=False)], ["test", "contender"]
    ):
        in_words = own.drop_duplicates(["entry", "outline"])
        signs = (len(in_words) > 1, (test, contender) in disagree)
        if any(signs) if is_across_suites else all(signs):
            named = in_words if len(in_words) > 1 else own
            telling = named["source" if named["source"].nunique() > 1 else "settings"]
            unlike.append(Unlike(test, contender, telling.unique().tolist()))
    return unlike


def _points(results: ResultTable, found: pd.DataFrame, settings: Settings) -> list[pd.DataFrame]:
    """With their tests and contenders. A metric that means different things in two logs ranks nothing."""
    by_metric = []
    for number, points in enumerate(points_of(results, results.measured, settings)):
        meanings = [own[number : number + 1] for own in results.measured["metrics"]]
        meaning = pd.Series([[(m.column.name, m.basis) for m in own] for own in meanings], found.index).map(
            tuple
        )
        is_ambiguous = meaning.groupby(found["test"]).transform("nunique") > 1
        points = points.join(found[_ENTRY], on="result")
        by_metric.append(points.assign(value=points["value"].mask(points["result"].map(is_ambiguous))))
    return by_metric


def _cells(by_metric: list[pd.DataFrame]) -> pd.DataFrame:
    points = in_finest_metric(by_metric, by_metric[0].groupby(["test", "position"]).ngroup()).dropna(
        subset="value"
    )
    repeats = points.groupby(["point", "contender", "entry"], sort=False)
    cells = repeats[["test", "size", "sign", "rounding"]].first()
    low, median, high = (repeats["value"].quantile(share) for share in _QUANTILES.values())
    spread = pd.Series(np.log(high / low)).where(repeats.size() > 1)
    return cells.assign(speed=-cost_of(cells.assign(value=median)), spread=spread).reset_index()


def _files_without_contender(run: Run) -> int:
    frames = (run.tables[table.name] for table in RESULT_TABLES)
    return len({source for frame in frames for source in frame["source"][frame[CONTENDER].isna()].unique()})
