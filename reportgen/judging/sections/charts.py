"""The charts of a finding: its curve before and after, and its measurement night by night."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.judging.changes.judgement import Judgement
from reportgen.judging.changes.wording import Contrast, Moved
from reportgen.judging.comparing import Comparison
from reportgen.judging.nights.history import History
from reportgen.judging.sections.lines import anchor_of, incidents_of
from reportgen.judging.statistics.arrays import known_count
from reportgen.model.arrays import Floats
from reportgen.model.charts import GREY, MAX_SERIES, RED, Axis, Chart, Series, fitted
from reportgen.model.findings import Finding
from reportgen.model.size_charts import SizedLine, on_log_axis, size_chart

NIGHTS_SHOWN = 60
_FEWEST_NIGHTS, _NIGHTS_BEFORE_ONSET = 30, 10


def leading(result: Judgement) -> list[Finding]:
    """The findings that have measurements: the first of each incident, and then the rest."""
    incidents = incidents_of(finding for finding in result.findings if finding.id in result.moved)
    return [incident[0] for incident in incidents] + [f for incident in incidents for f in incident[1:]]


def summary_charts(result: Judgement) -> list[Chart]:
    """Two of the worst open finding."""
    for finding in (finding for finding in leading(result) if finding.is_open):
        by_night = [night_chart(result, finding)] if isinstance(result, History) else []
        return [*by_night, *curve_charts(result, finding)][:2]
    return []


def curve_charts(result: Judgement, finding: Finding) -> list[Chart]:
    """Before and after; and their ratio, since the log axis that shows every size also flattens a change."""
    moved = result.moved[finding.id]
    column = moved.contrast.curve.metrics[moved.view].as_logged
    base, *others = list(_lines(result, finding, moved))[:MAX_SERIES]
    before = dict(zip(base.sizes.tolist(), np.where(base.values > 0, base.values, np.nan), strict=True))
    ratios = [
        SizedLine(
            line.name, line.sizes, line.values / [before.get(size, np.nan) for size in line.sizes.tolist()]
        )
        for line in (base, *others)
    ]
    title = fitted(finding.name, 70)
    charts = []
    if curves := size_chart(title, "Size", column, [base, *others]):
        charts.append(on_log_axis(curves))
    if change := size_chart(title, "Size", column, ratios):
        share = Axis(f"{column.title}, against {base.name}", minimum=0, number_format="0%")
        charts.append(replace(change, y=share))
    return [
        replace(
            chart,
            series=[replace(chart.series[0], colour=GREY), *chart.series[1:]],
            anchors=[anchor_of(finding)],
        )
        for chart in charts
    ]


def _lines(result: Judgement, finding: Finding, moved: Moved) -> Iterator[SizedLine]:
    def line(name: str, contrast: Contrast, values: Floats, repeats: Floats | None = None) -> SizedLine:
        shown, rows = ~np.isnan(contrast.curve.sizes), [values[moved.view]]
        if repeats is not None and np.median(known_count(repeats)) > 1:
            rows += [np.fmin.reduce(repeats, -1), np.fmax.reduce(repeats, -1)]
        logged = (contrast.logged(row, moved.view)[shown] for row in rows)
        return SizedLine(name, contrast.curve.sizes[shown].astype(np.int64), *logged)

    if not isinstance(result, Comparison):
        yield line("Baseline", moved.contrast, moved.contrast.old)
        name = "Before it recovered" if finding.state == "recovered" else "Latest"
        yield line(name, moved.contrast, moved.contrast.new)
        return
    for side, contrasts in sorted(result.contrasts.items(), key=lambda entry: entry[0] != finding.side):
        identity = moved.contrast.curve.series.identity
        same = [moved.contrast.curve]
        if side != finding.side:
            same = [curve for curve in contrasts.curves.curves if curve.series.identity == identity]
        for curve in same:
            contrast, values = contrasts[curve.number], contrasts.curves.values[moved.view, curve.points]
            before, after = result.layers[side or ""]
            if side == finding.side:
                yield line(result.sides[0].name, contrast, contrast.old, values[:, before])
            repeats = values[:, after] if len(result.sides) == 2 else None
            yield line(side or "", contrast, contrast.new, repeats)


def night_chart(history: History, finding: Finding) -> Chart:
    """The measurement that a finding quotes, against its baseline. The nights since it began are red."""
    moved, dates = history.moved[finding.id], [str(night.date) for night in history.nights]
    curve = moved.contrast.curve
    metric, onset = curve.metrics[moved.view], sum(date < (finding.since or "") for date in dates)
    first = max(min(len(dates) - _FEWEST_NIGHTS, onset - _NIGHTS_BEFORE_ONSET), 0)
    point = curve.points.start + moved.typical
    values = history.curves.values[moved.view, point, first:] / metric.scale
    series = [
        Series("Measured", values.tolist()),
        Series("Baseline", [finding.old] * len(values), style="dashed", colour=GREY),
    ]
    if finding.is_open:
        since = np.where(np.arange(first, len(dates)) >= onset, values, np.nan).tolist()
        name = fitted(f"Since {finding.cause or finding.since}")
        series.append(Series(name, since, style="points", colour=RED))
    title = fitted(finding.name, 56) + (f" at {finding.at}" if finding.at else "")
    y = Axis(metric.as_logged.header, minimum=0)
    nights = [date[5:] for date in dates[first:]]
    return Chart("line", title, Axis("Night (month-day)"), y, series, nights, anchors=[anchor_of(finding)])
