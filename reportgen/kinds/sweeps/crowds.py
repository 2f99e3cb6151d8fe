"""Many like places, shown as their median, their fastest place and their slowest few."""

from collections.abc import Sequence
from functools import cached_property
from os.path import commonprefix

import numpy as np
import pandas as pd

from reportgen.kinds.sweeps.points import METRICS
from reportgen.kinds.sweeps.table import SWEEPS
from reportgen.model import parameters
from reportgen.model.cutting import FEW, MOST_ROWS, SCREENFUL
from reportgen.model.frames import first_known, group_by, group_numbers, map_rows
from reportgen.model.nodes import FEWEST_PEERS
from reportgen.model.paths import outline_of

MOST_PLACES_LISTED = 16
MEDIAN = "median"


def with_numbered_logs(points: pd.DataFrame, rows: pd.DataFrame, layout: Sequence[str]) -> pd.DataFrame:
    """Where an op has very many groups in many folders, a folder's numbered logs become one family.

    Their points get a `pattern`, such as 'aws/iter-*'. Other points have none.
    """
    if points["family"].nunique() <= MOST_ROWS or rows["folder"].nunique() <= FEW:
        return points.assign(pattern=None)
    families = points.drop_duplicates("family")
    firsts = rows.loc[families["at"]].set_axis(pd.Index(families["family"]))
    folders = group_by(firsts, ["op"])["folder"]
    firsts = firsts[(folders.transform("size") > MOST_ROWS) & (folders.transform("nunique") > FEW)]
    if firsts.empty:
        return points.assign(pattern=None)
    firsts = firsts.assign(outline=map_rows(firsts[["source", "logged_settings"]], _without_numbers))
    alike = group_by(firsts, dict.fromkeys(["test", "generation", "folder", "device", "outline", *layout]))
    names = firsts["group_name"].fillna("")[alike["test"].transform("size") > 1].groupby(alike.ngroup())
    leaders = names.transform(lambda own: own.index[0])
    return points.assign(
        family=points["family"].map(leaders).fillna(points["family"]).astype(int),
        pattern=points["family"].map(names.transform(_pattern)),
    )


def _without_numbers(source: str, logged_settings: str | None) -> str:
    """The numbers in a setting do tell results apart."""
    settings = parameters.split(logged_settings)
    heading = settings.pop(parameters.HEADING, "")
    return outline_of(f"{source} {heading}") + str(settings)


def _pattern(names: "pd.Series[str]") -> str:
    start = commonprefix(list(names)).rstrip("0123456789")  # noqa: RUF071 - it may end within a name
    end = commonprefix([name.removeprefix(start)[::-1] for name in names]).rstrip("0123456789")  # noqa: RUF071
    return f"{start}*{end[::-1]}"


class Crowds:
    """Picks from a suite's points, by curve and size. `has_failed` marks those from a failed test's log.

    A picked curve has a `role`: `MEDIAN`, or why that place of a crowd is listed, or ''. A median has the
    number of `places` too, and each metric's range, as in 'low latency_us'. Curves are numbered anew.
    """

    def __init__(self, points: pd.DataFrame, has_failed: "pd.Series[bool]") -> None:
        curves = points.drop_duplicates("curve")
        places = points["family"].map(curves["family"].value_counts().astype("int32"))
        self._points, self._has_failed = points.assign(places=places), has_failed
        self._has_median = (places >= FEWEST_PEERS) | points["pattern"].notna()
        self._is_crowded = _is_crowded(self._points)

    def in_brief(self) -> pd.DataFrame:
        """Each place by itself, but for a crowd its median and a few examples."""
        if not self._is_crowded.any():
            return _numbered(self._points)
        medians = self._medians[_is_crowded(self._medians)]
        crowds = pd.concat([medians, self._examples(FEW)]).sort_values("family", kind="stable")
        return _numbered(pd.concat([self._points[~self._is_crowded], crowds]))

    def in_full(self, every_place: bool) -> pd.DataFrame:
        """Every group's median, followed by its places: all of them, or for a crowd some more examples."""
        if not self._has_median.any():
            return _numbered(self._points)
        places = [self._points]
        if not every_place:
            places = [self._points[~self._is_crowded], self._examples(SCREENFUL).assign(role="")]
        return _numbered(pd.concat([self._medians, *places]).sort_values("family", kind="stable"))

    @cached_property
    def _point(self) -> "pd.Series[int]":
        """A number for each size of each family that has a median."""
        return group_numbers(self._points[self._has_median], ["family", "size"])

    def _sound(self, metric: str) -> "pd.Series[float]":
        return self._points[metric].mask(self._points["flagged"])[self._has_median]

    @cached_property
    def _medians(self) -> pd.DataFrame:
        firsts = self._points.loc[self._point.drop_duplicates().index].reset_index(drop=True)
        ranges = {
            name: self._sound(name).groupby(self._point).agg(["min", "median", "max"]) for name in METRICS
        }
        low, middle, high = (
            pd.DataFrame({name: ranges[name][end] for name in METRICS}) for end in ("min", "median", "max")
        )
        spread = first_known((high - low) / middle.replace(0, np.nan)).where(firsts["pattern"].notna())
        medians = firsts.assign(
            **middle, curve=firsts["family"], role=MEDIAN, repeats=0, spread=spread, flagged=False
        )
        return medians.join([low.add_prefix("low "), high.add_prefix("high ")])

    @cached_property
    def _fastest_first(self) -> pd.DataFrame:
        """The `family` and `curve` of each place of a crowd of peers."""
        slowness = pd.Series(np.nan, self._point.index)
        for metric in METRICS:
            if slowness.hasnans:
                ratios = self._sound(metric) / self._point.map(self._medians[metric])
                ratios = ratios.where(ratios.between(0, np.inf, "neither"))
                slowness = slowness.fillna(SWEEPS[metric].sign * np.log(ratios))
        peers = self._points.loc[self._is_crowded & self._points["pattern"].isna(), ["family", "curve"]]
        by_place = peers.assign(slowness=slowness.fillna(0)).groupby("curve")
        places = by_place.agg(family=("family", "first"), slowness=("slowness", "mean"))
        return places.sort_values("slowness", kind="stable").reset_index()

    def _examples(self, slowest: int) -> pd.DataFrame:
        by_family = self._fastest_first.groupby("family")[["curve"]]
        examples = [
            by_family.head(1).assign(role="fastest"),
            by_family.tail(slowest).assign(role="among the slowest"),
            self._points.loc[self._has_failed & self._is_crowded, ["curve"]].assign(role="failed"),
        ]
        roles = pd.concat(examples).drop_duplicates("curve")
        return roles.merge(self._points[self._points["curve"].isin(roles["curve"])], on="curve")


def _is_crowded(points: pd.DataFrame) -> "pd.Series[bool]":
    return (points["places"] > MOST_PLACES_LISTED) | points["pattern"].notna()


def _numbered(points: pd.DataFrame) -> pd.DataFrame:
    points = points.assign(role=points["role"].fillna("") if "role" in points else "")
    points = points.assign(curve=group_numbers(points, ["role", "curve"]))
    return points.sort_values(["curve", "size"], ignore_index=True)
