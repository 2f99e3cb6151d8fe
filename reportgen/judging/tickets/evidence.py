"""A finding's last good night and its first bad one, side by side: numbers, charts, versions and logs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.judging.points import label_of
from reportgen.judging.results import RESULT
from reportgen.judging.tickets.onset import Measured, Onset, Surveyed
from reportgen.model import parameters
from reportgen.model.charts import GREY, RED, Axis, Chart, Series, fitted
from reportgen.model.environment import fact_title, folder_and_parents, in_report_order
from reportgen.model.frames import RUN
from reportgen.model.size_charts import SizedLine, size_chart
from reportgen.model.units import as_logged
from reportgen.model.words import listed


class Fact(NamedTuple):
    title: str
    before: str
    after: str
    has_changed: bool


def night_titles(onset: Onset) -> tuple[str, str]:
    return ("Last good", "First bad") if onset.is_bad_news else ("Last before", "First after")


def numbers_of(onset: Onset) -> list[list[str]]:
    """A table with its header, and a row for each size. Empty if the finding has no numbers."""
    lines = dict(_lines(onset))
    if not (onset.measured and lines):
        return []
    table = pd.DataFrame(lines).dropna(how="all")
    cells = table.map(as_logged, na_action="ignore").add_suffix(f": {onset.measured.metric.as_logged.header}")
    if len(lines) > 1:
        reference, found = table.iloc[:, -2], table.iloc[:, -1]
        cells["Difference"] = (found / reference.where(reference > 0) - 1).map("{:+.1%}".format, "ignore")
    if table.index.notna().any():
        cells.insert(0, "Size", list(map(label_of, table.index)))
    return [list(map(str, cells.columns)), *cells.astype(object).fillna("").to_numpy().tolist()]


def _lines(onset: Onset) -> Iterator[tuple[str, "pd.Series[float]"]]:
    """The last is the finding's own, and the one before it is what that is set against."""
    before, after = night_titles(onset)
    for title, measured, night in (
        (before, onset.measured, onset.before),
        ("Median of its peers", onset.peers, onset.after),
        (after, onset.measured, onset.after),
    ):
        if measured and night is not None and measured.values[night].notna().any():
            yield title, measured.values[night]


def charts_of(onset: Onset, surveyed: Surveyed) -> dict[str, Chart]:
    """By `sizes` and by `nights`, as far as it has them."""
    if onset.series is None:
        return {}
    title, dates = fitted(onset.finding.name, 60), [str(night.date) for night in surveyed.nights]
    if onset.measured is None:
        return {"nights": _outcomes_chart(title, dates, onset.series.number, surveyed)}
    lines = [
        SizedLine(name, np.nan_to_num(values.index).astype(np.int64), np.asarray(values, np.float64))
        for name, values in _lines(onset)
    ]
    by_size = size_chart(title, "Size", onset.measured.metric.as_logged, lines)
    by_night = _nights_chart(title, dates, onset, onset.measured)
    return {"sizes": by_size, "nights": by_night} if by_size else {"nights": by_night}


def _nights_chart(title: str, dates: Sequence[str], onset: Onset, measured: Measured) -> Chart:
    values = measured.at(onset.finding.at)
    series = [Series("Measured", values.tolist())]
    if onset.peers:
        series.append(Series("Median of its peers", onset.peers.at(onset.finding.at).tolist(), colour=GREY))
    colours = (GREY, RED if onset.is_bad_news else None)
    for name, night, colour in zip(night_titles(onset), (onset.before, onset.after), colours, strict=True):
        if night is not None and not np.isnan(values[night]):
            series.append(
                Series(name, values.where(values.index == night).tolist(), style="points", colour=colour)
            )
    if size := label_of(float(str(values.name))):
        title += f" at {size}"
    return Chart(
        "line", title, Axis("Night"), Axis(measured.metric.as_logged.header, minimum=0), series, dates
    )


def _outcomes_chart(title: str, dates: Sequence[str], series: int, surveyed: Surveyed) -> Chart:
    attendance = surveyed.attendance
    failed = attendance.failed[series]
    passed = attendance.present[series] & ~failed
    bars = [
        Series("Passed", passed.astype(float).tolist(), colour=GREY),
        Series("Failed", failed.astype(float).tolist(), colour=RED),
    ]
    return Chart("stacked", title, Axis("Night"), Axis("Ran that night", maximum=1), bars, dates)


def logs_of(onset: Onset, night: int, surveyed: Surveyed) -> dict[str, int]:
    """Each source, with the first line that the finding's test has in it."""
    results = surveyed.results(onset, night)
    lines: dict[str, int] = {}
    for (table, also), own in results.groupby(["table", "also"]):
        rows = surveyed.attendance.followed.results.rows[str(table), str(also)]
        firsts = rows[rows[RESULT].isin(own.index)].groupby("source", observed=True)["line"].min()
        lines |= {str(source): int(line) for source, line in firsts.fillna(0).items()}
    return lines


def facts_of(onsets: Sequence[Onset], surveyed: Surveyed) -> list[Fact]:
    """What the first one's two nights say of where these tests ran, with what changed first."""
    first = onsets[0]
    before, after = (_facts(onsets, night, surveyed) for night in (first.before, first.after))
    facts = []
    for key in in_report_order([*before, *after]):
        old, new = before.get(key, set()), after.get(key, set())
        facts.append(
            Fact(fact_title(key), _named(old, new), _named(new, old), bool(old and new) and old != new)
        )
    return sorted(facts, key=lambda fact: not fact.has_changed)


def _named(values: set[str], others: set[str]) -> str:
    """Of many, such as hosts, those that differ come first."""
    return listed([*sorted(values - others), *sorted(values & others)])


def _facts(onsets: Sequence[Onset], night: int | None, surveyed: Surveyed) -> dict[str, set[str]]:
    """Those of the logs' folders, or else of the whole night; and the settings that the logs print."""
    if night is None:
        return {}
    results = pd.concat([surveyed.results(onset, night) for onset in onsets])
    folders = {above for folder in results["folder"].unique() for above in folder_and_parents(folder or ".")}
    facts = surveyed.facts[surveyed.facts[RUN] == night].dropna(subset="value")
    found: dict[str, set[str]] = {}
    for rows in (facts, facts[facts["folder"].isin(folders)]):
        found |= {str(key): set(values) for key, values in rows.groupby("key", observed=True)["value"]}
    printed = [parameters.split(settings) for settings in results["logged_settings"].unique()]
    for name in {name for settings in printed for name in settings}:
        found[name] = {settings.get(name, "unset") or "set" for settings in printed}
    return found
