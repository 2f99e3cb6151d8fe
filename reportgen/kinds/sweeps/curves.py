"""Sweeps as the curves that a report shows, in the unit that their logs used."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter

import numpy as np
import pandas as pd

from reportgen.kinds.sweeps.crowds import MEDIAN, Crowds, with_numbered_logs
from reportgen.kinds.sweeps.points import METRICS, points_of, sizes_of
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.kinds.sweeps.twins import WIDEST_GAP, agreeing_twins
from reportgen.model.frames import rows_at, rows_of
from reportgen.model.grouping import grouped_by
from reportgen.model.names import SUITE_TITLES, suite_title
from reportgen.model.paths import hosts_of
from reportgen.model.places import REPEAT, with_places
from reportgen.model.run import Run
from reportgen.model.schema import Column, Row
from reportgen.model.settings import Settings
from reportgen.model.units import GB_PER_S
from reportgen.model.words import in_natural_order

_ON_TWINS = f"In-place results are left out where they are within {WIDEST_GAP:.0%} of the out-of-place ones."
_IN_LOGGED_UNIT = ("bandwidth_gbs", "bus_bandwidth_gbs")
_DESCRIBED_BY = (
    "folder",
    "source",
    "node",
    "generation",
    "place",
    "place_name",
    "group_name",
    "test_label",
    "test",
)


@dataclass(eq=False)
class SweepCurve:
    """A row of the heatmaps, and a line of the charts."""

    key: Row
    """The test's key and the layout's columns; and `where`, which tells it from the test's other curves."""
    number: int = -1
    """Its `curve` among the suite's shown points. A test that failed may have none."""
    role: str = ""
    """As `Crowds` gives it."""
    metrics: Collection[str] = ()
    size_count: int = 0
    repeats: int = 0
    spread: float | None = None
    failures: list[Row] = field(default_factory=list)

    @property
    def op(self) -> str:
        return str(self.key["op"] or "unnamed op")

    @property
    def is_median(self) -> bool:
        return self.role == MEDIAN


@dataclass(frozen=True, eq=False)
class Suite:
    title: str
    rows: pd.DataFrame
    points: pd.DataFrame
    """In GB/s, and for every place."""
    shown: pd.DataFrame
    """The points of the curves: as logged, and with most of a large group left out."""
    ops: dict[str, list[SweepCurve]]
    bandwidth_unit: str
    size_title: str
    crowds: Crowds
    remark_on_twins: str
    """Empty unless some in-place curves are left out."""

    @property
    def curves(self) -> Iterator[SweepCurve]:
        return (curve for curves in self.ops.values() for curve in curves)

    @cached_property
    def metrics(self) -> list[Column]:
        """What there is to show. A message rate only repeats a latency or a bandwidth beside it."""
        measured = {metric for curve in self.curves for metric in curve.metrics}
        if all(len(curve.metrics) > 1 for curve in self.curves if "msgs_per_s" in curve.metrics):
            measured.discard("msgs_per_s")
        # Tests that all failed still get a heatmap.
        columns = {name: SWEEPS[name] for name in METRICS if name in (measured or {"latency_us"})}
        for name in measured.intersection(_IN_LOGGED_UNIT):
            columns[name] = columns[name]._replace(unit=self.bandwidth_unit)
        if measured.issuperset(_IN_LOGGED_UNIT):
            columns["bandwidth_gbs"] = columns["bandwidth_gbs"]._replace(title="Algorithm bandwidth")
        return list(columns.values())

    @cached_property
    def charted(self) -> pd.DataFrame:
        """By curve: the shown points that are to be trusted, less those of empty messages."""
        return self.shown[~self.shown["flagged"] & (self.shown["size"] != 0)].set_index("curve")

    @cached_property
    def spreads(self) -> pd.DataFrame:
        """For each curve that has repeats: their count, and their median spread over its sizes."""
        by_curve = self.points[self.points["spread"].notna()].groupby("curve")
        return by_curve.agg(at=("at", "first"), repeats=("repeats", "max"), spread=("spread", "median"))

    def step(self, metric: Column) -> float:
        """The finest resolution to which the metric is printed, as logged."""
        finest = float(np.nan_to_num(self.rows[metric.step].min())) if metric.step else 0.0
        return finest / GB_PER_S.get(metric.unit, 1.0)

    def page(self, metric: Column) -> str:
        return f"{self.title} {metric.title.lower()}"


def suites_of(run: Run, settings: Settings) -> Iterator[Suite]:
    rows = with_places(run.sweeps, SWEEPS, run.layout, settings.history.ignore).reset_index(drop=True)
    failed = rows_of(run.tests[run.tests["status"] == "failed"])
    # Other kinds of benchmark fail too, and have no heatmap.
    names = {*rows["suite"].dropna().unique(), *(t["suite"] for t in failed if t["suite"] in SUITE_TITLES)}
    for name in sorted(names, key=lambda name: (name != "rocshmem", name)):
        own = rows if len(names) == 1 else rows[rows["suite"] == name].reset_index(drop=True)
        yield _suite(name, own, [test for test in failed if test["suite"] == name], run, settings)


def _suite(name: str, rows: pd.DataFrame, failed: list[Row], run: Run, settings: Settings) -> Suite:
    units = rows["bandwidth_unit"].dropna().unique()
    unit = str(units[0]) if len(units) == 1 and units[0] in GB_PER_S else "GB/s"
    sizes, size_title = sizes_of(rows, settings)
    points = points_of(rows, sizes, settings.sweeps.min_bytes)
    has_failed = rows["source"].isin([test["source"] for test in failed])
    logs = pd.MultiIndex.from_frame(rows.loc[has_failed, ["source", "op"]].fillna(""))
    has_failed[has_failed] = logs.isin([(test["source"], test["op"] or "") for test in failed])
    logged = with_numbered_logs(in_unit(points, unit), rows, run.layout)
    crowds = Crowds(logged, points["at"].isin(rows.index[has_failed]))
    shown = crowds.in_brief()
    curves, twins = curves_of(rows, shown, run.layout), agreeing_twins(shown, rows)
    curves += _with_failures(curves, failed, rows_at(rows, np.flatnonzero(has_failed)))
    kept = [curve for curve in curves if curve.number not in twins or curve.failures]
    remark = _ON_TWINS if len(kept) < len(curves) else ""
    ops = grouped_by(in_order(kept, run.layout), lambda curve: curve.op)
    return Suite(suite_title(name), rows, points, shown, ops, unit, size_title, crowds, remark)


def in_order(curves: Sequence[SweepCurve], layout: Sequence[str]) -> list[SweepCurve]:
    """The curves as a report lists them, with their labels."""
    _add_labels(curves)
    return sorted(curves, key=lambda curve: _order(curve, layout))


def in_unit(frame: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Rows or points, with their bandwidths converted from GB/s."""
    return frame.assign(**{metric: (frame[metric] / GB_PER_S[unit]).round(9) for metric in _IN_LOGGED_UNIT})


def _add_labels(curves: Sequence[SweepCurve]) -> None:
    """Completes `where` with the test's label and, if it says nothing else, the folder."""
    folders = {curve.key["folder"] for curve in curves}
    shared = posixpath.commonpath(folders) + "/" if len(folders) > 1 else ""
    for key in (curve.key for curve in curves):
        place = key["where"] or (key["folder"] if shared and key["folder"] != "." else "")
        label = key["label"] if key["label"] != key["op"] else None
        key["where"] = ", ".join(filter(None, (place.removeprefix(shared), label))) or None


def _order(curve: SweepCurve, layout: Sequence[str]) -> list[object]:
    columns = ("op", "ranks", "workgroups", "threads", "backend", "dtype", "label", "placement")
    places = (
        curve.key.get(name) or ""
        for name in (*reversed(layout), "group_name")
        if name not in (*columns, "node")
    )
    return [
        *((curve.key[c] is None, curve.key[c]) for c in columns),
        *(in_natural_order(str(p)) for p in places),
    ]


def curves_of(rows: pd.DataFrame, shown: pd.DataFrame, layout: Sequence[str]) -> list[SweepCurve]:
    by_curve = shown.groupby("curve")
    about = shown.drop_duplicates("curve").set_index("curve")[["at", "role", "family", "places", "pattern"]]
    about = about.assign(
        sizes=by_curve.size(), repeats=by_curve["repeats"].max(), spread=by_curve["spread"].median()
    )
    about = about.join(by_curve[list(METRICS)].count())
    keys = rows_of(rows_at(rows, about["at"]), dict.fromkeys((*SWEEPS.key, *_DESCRIBED_BY, *layout)))
    curves = []
    for key, own in zip(keys, rows_of(about.reset_index()), strict=True):
        key |= {"label": key["test_label"], "where": key["place_name"], "family": own["family"]}
        if own["role"] == MEDIAN:
            key |= {
                "where": _median_name(key, own["places"], own["pattern"]),
                "place": None,
                "node": None,
                REPEAT: None,
            }
        elif own["role"]:
            key["where"] = f"{own['role']}: {key['place_name']}"
        metrics = [metric for metric in METRICS if own[metric]]
        curves.append(
            SweepCurve(key, own["curve"], own["role"], metrics, own["sizes"], own["repeats"], own["spread"])
        )
    return curves


def _median_name(member: Row, count: int, pattern: str | None) -> str:
    """'ipc, median of 64 nodes', from one of the group's places."""
    if pattern:
        return f"{pattern}, median of {count:,} results"
    noun = "places"
    if member["node"] or member["place_name"] != member["group_name"]:
        noun = {1: "nodes", 2: "pairs"}.get(len(hosts_of(member["node"] or "")), "sets of nodes")
    return ", ".join(filter(None, (member["group_name"], f"median of {count:,} {noun}")))


def _with_failures(
    curves: Sequence[SweepCurve], failed: Sequence[Row], rows: pd.DataFrame
) -> list[SweepCurve]:
    """Gives each failure to the curve that it cut short, and returns curves for those that left no number."""
    if not failed:
        return []
    identity = itemgetter("source", *SWEEPS.key)
    attempts = grouped_by(rows_of(rows.drop_duplicates(["source", "place"])), identity)
    by_place = {curve.key["place"]: curve for curve in curves}
    empty: dict[tuple[object, ...], SweepCurve] = {}
    for test in failed:
        own = [row for row in attempts.get(identity(test), ()) if _could_be(test, row)]
        own = [row for row in own if row["line"] <= (test["line"] or 0)] or own
        curve = by_place.get(own[-1]["place"]) if own else None
        if curve is None:
            key = {**test, "generation": None, "place": None, "where": test["node"]}
            curve = empty.setdefault(tuple(test[c] for c in (*SWEEPS.key, "folder", "node")), SweepCurve(key))
        curve.failures.append(test)
    return list(empty.values())


def _could_be(test: Row, attempt: Row) -> bool:
    """An error may name just one of the hosts that ran the test."""
    hosts = [set((row["node"] or "").split(",")) for row in (test, attempt)]
    same_hosts = not (test["node"] and attempt["node"]) or bool(hosts[0] & hosts[1])
    return same_hosts and test["logged_settings"] in (None, attempt["logged_settings"])
