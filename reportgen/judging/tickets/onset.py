"""Finds a finding's series among some nights, and the two nights between which it began."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.ids import finding_id, known
from reportgen.judging.points import label_of
from reportgen.judging.results import Metric, columns_needed
from reportgen.judging.series.attendance import Attendance
from reportgen.judging.series.followed import SeriesInfo
from reportgen.judging.series.survey import survey
from reportgen.kinds import RESULT_TABLES
from reportgen.model.findings import Finding
from reportgen.model.history import Night, Nights
from reportgen.model.renaming import renamed
from reportgen.model.settings import Settings
from reportgen.model.tables import ENVIRONMENT, TESTS


class Measured(NamedTuple):
    """A series' numbers, in the unit that they were logged in."""

    metric: Metric
    values: pd.DataFrame
    """By size, which is NaN where there is none, and by night."""

    def at(self, size: str) -> "pd.Series[float]":
        """By night, at the size that has this label, or else at the largest."""
        labels = list(map(label_of, self.values.index))
        return self.values.iloc[labels.index(size) if size in labels else -1]


@dataclass(frozen=True, eq=False)
class Onset:
    """Nights are counted from the first of `Surveyed.nights`."""

    finding: Finding
    series: SeriesInfo | None
    """None if it is about no one series, as a node that ran nothing is."""
    before: int | None
    """The last good night, if there was one."""
    after: int
    measured: Measured | None = None
    peers: Measured | None = None
    """For one place of a group: the group's median."""

    @property
    def is_bad_news(self) -> bool:
        return self.finding.kind not in ("improvement", "new")


class Surveyed:
    """Some nights around the start of some findings."""

    def __init__(
        self, nights: Nights, findings: Sequence[Finding], settings: Settings, layout: Sequence[str]
    ) -> None:
        tables = [table for table in RESULT_TABLES if any(f.table == table.name for f in findings)]
        columns = {
            table.name: list(dict.fromkeys([*columns_needed(table), "line", *layout]))
            for table in (*tables, TESTS)
        }
        columns[ENVIRONMENT.name] = ["key", "value", "folder"]
        past = nights.read(0, len(nights.nights), columns, layout)
        self.nights: Sequence[Night] = past.nights
        self.facts = past.tables[ENVIRONMENT.name]
        self.attendance: Attendance = survey(
            renamed(past.tables, settings.names), len(past.nights), settings, layout
        )[0]
        self._followed, self._floor = self.attendance.followed, settings.history.floor

    def onset(self, finding: Finding) -> Onset:
        dates = [night.date for night in self.nights]
        since = min(bisect_left(dates, dt.date.fromisoformat(finding.since or "")), len(dates) - 1)
        if (series := self._series_of(finding)) is None:
            return Onset(finding, None, None, since)
        before, measured = self._last_good(series.number, since), self._measured(series.number, finding)
        after = self._first_beyond_floor(finding, measured, since) if measured else since
        peers = self._measured(series.group, finding) if finding.kind == "outlier" else None
        return Onset(finding, series, before, after, measured, None if series.is_whole else peers)

    def results(self, onset: Onset, night: int) -> pd.DataFrame:
        """Its series' results on a night. Without any, whatever that night has in the same place instead."""
        frame, finding = self._followed.results.frame, onset.finding
        of_night = frame[frame["run"] == night]
        if onset.series is None:
            return of_night[of_night["source"] == finding.source]
        roles = self._followed.of_result[["group", "own"]]
        own = frame.loc[roles.index[(roles == onset.series.number).any(axis=1)]]
        if (own["run"] == night).any():
            return own[own["run"] == night]
        return of_night[of_night["path"].isin(own["path"])]

    def _series_of(self, finding: Finding) -> SeriesInfo | None:
        """Ids and names depend on the nights at hand and on the release, so each is only one clue."""
        followed = self._followed
        frame = followed.results.frame.loc[followed.of_result.index]
        in_its_log = frame.index[(frame["source"] == finding.source) & (frame["table"] == finding.table)]
        numbers = np.unique(followed.of_result.loc[in_its_log, ["group", "own"]])
        likely = [followed.series[number] for number in numbers if number >= 0]
        likely = likely or [series for series in followed.series if series.name == finding.name]
        clues: list[Callable[[SeriesInfo], object]] = [
            lambda series: finding_id(series.identity, finding.kind) == finding.id,
            lambda series: series.name == finding.name,
            lambda series: known(tuple(series.key.items())) == finding.key,
            lambda series: finding.kind == "target" and series.name.startswith(finding.remark),
            lambda series: finding.metric in self._metrics(series.number),
            lambda series: not series.also,
            lambda series: series.is_whole != bool(finding.node or finding.kind == "outlier"),
        ]
        for clue in clues:
            likely = list(filter(clue, likely)) or likely
        return likely[0] if len(likely) == 1 else None

    def _metrics(self, series: int) -> list[str]:
        curves = self.attendance.curves
        return [metric.column.name for metric in curves[series].metrics] if series < len(curves) else []

    def _measured(self, series: int, finding: Finding) -> Measured | None:
        """In the finding's metric; or, if it has none, in the first that the logs give."""
        curves = self.attendance.curves
        for view, name in enumerate(self._metrics(series)):
            curve = curves[series]
            values, steps = curves.values[view, curve.points], curves.steps[view, curve.points, None]
            if finding.metric in (name, None) and not np.isnan(values).all():
                # A printed 0.00 is judged as half a step.
                logged = np.where(values < 0.75 * steps, 0, values / curve.metrics[view].scale)
                return Measured(curve.metrics[view], pd.DataFrame(logged, curve.sizes))
        return None

    def _last_good(self, series: int, since: int) -> int | None:
        attendance = self.attendance
        is_good = attendance.present[series] & ~attendance.failed[series] & ~attendance.stale[series]
        return max(np.flatnonzero(is_good[:since]).tolist(), default=None)

    def _first_beyond_floor(self, finding: Finding, measured: Measured, since: int) -> int:
        """That is its first night, unless it crept in."""
        if finding.kind not in ("regression", "improvement") or not (finding.old and finding.change):
            return since
        moved = np.sign(finding.change) * (measured.at(finding.at)[since:] / finding.old - 1)
        return int(min(moved.index[moved >= min(self._floor, abs(finding.change) / 2)], default=since))
