"""The points of some series as arrays of points by runs, which is what the statistics take."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from reportgen.judging.points import cost_of, merged
from reportgen.judging.results import RESULT, Metric
from reportgen.judging.series.followed import Followed, SeriesInfo
from reportgen.judging.statistics.arrays import finest_metric, known_count, median, starts_of
from reportgen.judging.totals import TOTAL
from reportgen.model.arrays import Flags, Floats, Ints
from reportgen.model.findings import Finding, FindingKind
from reportgen.model.repeats import median_of_repeats, repeats_disagree
from reportgen.model.settings import Settings


@dataclass(frozen=True, eq=False)
class Curve:
    """A series that has numbers. A GEMM is a curve of one point, and a place has its group's points."""

    followed: Followed
    series: SeriesInfo
    points: slice
    sizes: Floats
    """As readers know them. NaN where there are none."""
    metrics: tuple[Metric, ...]
    share: float | None
    main: int
    """The curve that it usually moves with, by `Judging.also` or `Judging.twins`; else -1."""

    @property
    def number(self) -> int:
        return self.series.number

    @property
    def group(self) -> int:
        """For a place or a slowest place, the number of its group's curve; else -1."""
        return -1 if self.series.is_whole else self.series.group

    def finding(self, kind: FindingKind, words: str, runs: slice, side: str | None = None) -> Finding:
        return self.followed.finding(self.number, kind, words, runs, side)


@dataclass(frozen=True, eq=False)
class Curves:
    """The points of all curves, one curve after another.

    Where repeats within a run are kept apart, each run has a column of `values` for each repeat.
    """

    followed: Followed
    curves: list[Curve]
    curve_of: Ints
    """For each point."""
    values: Floats
    """Shape: (metrics, points, runs). NaN too where it is a copy, or means something else."""
    steps: Floats
    """Shape: (metrics, points). The print resolution, or 0."""
    signs: Floats
    """The same shape. 1 where more is worse, and -1 where it is better."""
    repeats: int
    """How many columns each run has."""
    printed: Ints
    """Shape: (points, runs). How many of a group's places have a row there; 0 for other curves."""
    disagreeing: Flags
    """Shape: (curves, runs). Whether its repeats within that run are too far apart to give a number."""
    least_change: Floats
    """For each curve: its floor."""

    def __getitem__(self, number: int) -> Curve:
        return self.curves[number]

    def __len__(self) -> int:
        return len(self.curves)

    @cached_property
    def is_place(self) -> Flags:
        """For each curve, whether it is one place of a group, or its slowest."""
        return np.array([curve.group >= 0 for curve in self.curves], bool)

    @cached_property
    def is_counted(self) -> Flags:
        """Which curves a report counts as series. A place, a second metric or a total is none."""
        return np.array([curve.group < 0 and not curve.series.also for curve in self.curves], bool)

    @cached_property
    def suite(self) -> Ints:
        """For each curve, a number for its table and benchmark suite."""
        suites = [(curve.series.table.name, curve.series.key.get("suite")) for curve in self.curves]
        return pd.factorize(pd.Series(suites))[0]

    def with_points(self, points: Flags) -> Flags:
        """For each curve, whether it has any of these points."""
        return np.bincount(self.curve_of, points, len(self.curves)) > 0

    @cached_property
    def _finest(self) -> tuple[Ints, Floats]:
        largest = np.fmax.reduce(self.values, -1)
        return finest_metric(median(self.values), largest, known_count(self.values), self.steps)

    @property
    def metric(self) -> Ints:
        """For each point, the metric that it is judged by."""
        return self._finest[0]

    @cached_property
    def costs(self) -> Floats:
        """Shape: (points, runs). In that metric."""
        at = self.metric, np.arange(len(self.metric))
        costs: Floats = self.signs[at][:, None] * np.log(self.values[at])
        return costs

    @cached_property
    def floors(self) -> Floats:
        """Shape: (points, directions). The least change in cost that counts."""
        more_is_worse = self.signs[self.metric, np.arange(len(self.metric))] > 0
        floor = self.least_change[self.curve_of]
        # Nothing can fall by more than all of it, so a large floor is a factor either way.
        rise, fall = np.log1p(floor), -np.log1p(-np.where(floor < 1, floor, floor / (1 + floor)))
        floors = np.column_stack([np.where(more_is_worse, rise, fall), np.where(more_is_worse, fall, rise)])
        # The margin keeps a change of exactly the floor clear of float error.
        return np.asarray(np.fmax(floors - 1e-9, self._finest[1][:, None]))


def curves_of(
    followed: Followed, by_metric: list[pd.DataFrame], settings: Settings, reference: slice, most_repeats: int
) -> Curves:
    """`by_metric` is what `points_of` gives. `reference` has the runs that say what each metric means."""
    count, runs = sum(bool(series.table.judging) for series in followed.series), followed.last.shape[1]
    rows = _located(by_metric[0], followed, most_repeats)
    sizes = rows.groupby(["group", "offset"])["size"].last()
    group = followed.group[:count]
    of_groups = np.bincount(sizes.index.get_level_values("group"), minlength=count)
    lengths = of_groups[group]
    starts, curve_of = starts_of(lengths), np.repeat(np.arange(count), lengths)
    # For each point of any curve, the same point of its group's curve.
    in_group = np.arange(len(curve_of)) + (starts[group] - starts)[curve_of]
    rows["point"] = starts[rows["group"]] + rows["offset"]
    meanings = [followed.result(number, reference).metrics for number in range(count)]
    meanings = [meanings[number] for number in group]

    repeats = int(rows["repeat"].max() + 1) if len(rows) else 1
    values = np.full((len(by_metric), len(curve_of), runs * repeats), np.nan)
    steps, places = np.zeros(values.shape[:2]), {}
    rows["column"] = rows["run"] * repeats + rows["repeat"]
    for metric, points in enumerate(by_metric):
        comparable = _is_comparable(followed, meanings, metric)[points["result"]] & (points["value"] > 0)
        np.maximum.at(steps[metric], rows["point"], points["step"] * comparable)
        value = _with_repeats_merged(points["value"].where(comparable), rows)
        is_alone = value.notna() & (rows["slowest"] < 0)
        values[metric, rows["point"][is_alone], rows["column"][is_alone]] = value[is_alone]
        several = rows.assign(value=value, sign=points["sign"])[value.notna() & ~is_alone]
        if len(several):
            places[metric] = _filled(values[metric], several, starts)
    if places:
        slowest = _slowest_places(list(places.values()))
        followed = followed.with_slowest(pd.Index(slowest))
        for metric, own in places.items():
            own = own[own["place"].isin(slowest.index)]
            values[metric, starts[own["slowest"]] + own["offset"], own["column"]] = own["value"]

    curves = _curves(followed, meanings, starts, lengths, sizes.to_numpy()[in_group], reference)
    signs = [
        [own[metric].column.sign if metric < len(own) else 0 for own in meanings]
        for metric in range(len(values))
    ]
    printed = np.zeros((len(curve_of), runs), np.int64)
    is_printed = np.any([points["is_printed"] for points in by_metric], axis=0)
    is_again = rows["spot"][rows["is_repeated"] & is_printed].duplicated()
    is_printed[is_again.index[is_again]] = False
    np.add.at(printed, (rows["point"], rows["run"]), is_printed)
    return Curves(
        followed=followed,
        curves=curves,
        curve_of=curve_of,
        values=values,
        steps=steps[:, in_group],
        signs=np.array(signs, float).reshape(len(values), count)[:, curve_of],
        repeats=repeats,
        printed=printed,
        disagreeing=followed.count(_disagreeing(rows, by_metric))[:count] > 0,
        least_change=np.array([followed.result(c.number).floor(c.series.name, settings) for c in curves]),
    )


def _located(points: pd.DataFrame, followed: Followed, most_repeats: int) -> pd.DataFrame:
    """With each row's series, its `offset` among its group's points, and a `cell` that its repeats share."""
    series = followed.of_result[["group", "own", "slowest"]].reindex(
        followed.results.frame.index, fill_value=-1
    )
    rows = points[["result", "run", "place", "size", "calls"]].assign(
        **{role: series[role].to_numpy(np.int32)[points["result"]] for role in ("group", "own", "slowest")}
    )
    rows["offset"] = points["position"].groupby(rows["group"]).rank("dense").astype(np.int32) - 1
    rows["spot"] = rows["cell"] = rows["place"] * (rows["offset"].max() + 1) + rows["offset"]
    rows["is_repeated"] = rows["spot"].duplicated(keep=False)
    rows["repeat"] = np.int32(0)
    if most_repeats > 1:
        rows["repeat"] = (rows.groupby("spot").cumcount() % most_repeats).where(rows["calls"] == 0, 0)
        rows["cell"] = rows["spot"] * most_repeats + rows["repeat"]
    return rows


def _with_repeats_merged(value: "pd.Series[float]", rows: pd.DataFrame) -> "pd.Series[float]":
    """The first row of a cell has its value, and the others have none."""
    if not rows["is_repeated"].any():
        return value
    repeats = rows[["cell", "calls"]].assign(value=value)[rows["is_repeated"]]
    return value.mask(rows["is_repeated"], merged(repeats, ["cell"])["value"])


def _is_comparable(followed: Followed, meanings: list[tuple[Metric, ...]], metric: int) -> Flags:
    """For each result: whether it is no copy, and defines the metric as its series does."""
    results = followed.results.frame.loc[followed.results.is_measured, ["metrics"]]
    groups = followed.of_result.loc[results.index, "group"]
    found = np.zeros(len(followed.results.frame), bool)
    found[results.index] = [
        metric < len(own) and own[metric].basis == meanings[group][metric].basis
        for own, group in zip(results["metrics"].tolist(), groups.tolist(), strict=True)
    ]
    return np.asarray(found & ~followed.results.frame["is_copy"])


def _filled(values: Floats, several: pd.DataFrame, starts: Ints) -> pd.DataFrame:
    """Puts one metric of groups of several places into their curves, and into those of the places.

    Returns the cells, each with how far it is `behind` its group.
    """
    followed = several[several["own"] >= 0]
    values[starts[followed["own"]] + followed["offset"], followed["column"]] = followed["value"]
    # Of two middle places the better counts, so that a group moves only if most of it does.
    signed = (several["value"] * several["sign"]).groupby(
        several["point"] * values.shape[1] + several["column"]
    )
    middle = signed.transform("quantile", 0.5, interpolation="lower").abs()
    values[several["point"], several["column"]] = middle
    kept = several[["result", "run", "place", "slowest", "offset", "column", "value"]]
    return kept.assign(behind=cost_of(several) - cost_of(several.assign(value=middle)))


def _slowest_places(by_metric: list[pd.DataFrame]) -> "pd.Series[int]":
    """By place: a result of the place that is furthest behind its group, in each run."""
    each = {"run": ("run", "first"), "slowest": ("slowest", "first"), "result": ("result", "first")}
    totals = pd.concat(
        own.groupby("place").agg(behind=("behind", "sum"), cells=("behind", "size"), **each)
        for own in by_metric
    )
    places = totals.groupby("place").agg(behind=("behind", "sum"), cells=("cells", "sum"), **each)
    worst_last = places.assign(behind=places["behind"] / places["cells"]).sort_values("behind", kind="stable")
    return worst_last.drop_duplicates(["slowest", "run"], keep="last")["result"]


def _disagreeing(rows: pd.DataFrame, by_metric: list[pd.DataFrame]) -> "pd.Index[int]":
    """The results of the places whose repeats disagree, by their median spread over the sizes."""
    repeated = rows[rows["is_repeated"] & (rows["calls"] == 0) & (rows["size"] != 0)]
    if repeated.empty:
        return pd.Index([], dtype=int)
    fine = (own["value"].where(own["value"] > 10 * own["step"]) for own in by_metric)
    values = pd.concat([value[repeated.index] for value in fine], axis=1).bfill(axis=1).iloc[:, 0]
    spots = median_of_repeats(repeated.assign(value=values), ["spot"], ["value"])
    disagree = spots.groupby("place")["spread"].median().map(repeats_disagree)
    return repeated[repeated["place"].map(disagree)].set_index("result").index.unique()


def _curves(
    followed: Followed,
    meanings: list[tuple[Metric, ...]],
    starts: Ints,
    lengths: Ints,
    sizes: Floats,
    reference: slice,
) -> list[Curve]:
    mains = _main_curves(followed) | _twins(followed)
    return [
        Curve(
            followed,
            followed.series[number],
            points := slice(start, start + length),
            sizes[points],
            meanings[number],
            followed.result(number, reference).share or None,
            mains.get(number, -1),
        )
        for number, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True))
    ]


def _main_curves(followed: Followed) -> dict[int, int]:
    """For each series of a metric of `Judging.also`, that of the same rows' main metric."""
    found: dict[int, int] = {}
    series = followed.of_result[["group", "own", "slowest"]]
    for (table, also), rows in followed.results.rows.items():
        if also not in ("", TOTAL):
            main = followed.results.rows[table, ""].loc[rows.index]
            own, theirs = (
                series.reindex(frame[RESULT]).fillna(-1).to_numpy(int).ravel() for frame in (rows, main)
            )
            found |= zip(own[own >= 0].tolist(), theirs[own >= 0].tolist(), strict=True)
    return found


def _twins(followed: Followed) -> dict[int, int]:
    """For each series that is the second of `Judging.twins`, the first, which the same table of a log has."""
    first: dict[Hashable, int] = {}
    second: dict[Hashable, int] = {}
    for series in followed.series:
        if series.table.judging and series.table.judging.twins and series.role != "slowest":
            column, *values = series.table.judging.twins
            if series.key[column] in values:
                result = followed.result(series.number)
                rest = tuple(pair for pair in result.key if pair[0] != column)
                own = first if series.key[column] == values[0] else second
                own[series.role, rest, result.source, result.node, result.logged_settings] = series.number
    return {number: first[where] for where, number in second.items() if where in first}
