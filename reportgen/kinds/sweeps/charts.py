"""Charts of sweeps."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from math import inf

from reportgen.kinds.sweeps.curves import Suite, SweepCurve
from reportgen.kinds.sweeps.naming import curve_names, described, varying
from reportgen.model.bar_charts import Bar, bar_chart
from reportgen.model.charts import MAX_SERIES, PALETTE, Axis, Chart
from reportgen.model.cutting import SCREENFUL, cut
from reportgen.model.grouping import grouped_by
from reportgen.model.schema import Column
from reportgen.model.size_charts import SizedLine, size_chart
from reportgen.model.units import GB_PER_S

_MAX_PARTS = 6
_MAX_BANDS = 4
_SPLIT_BY = (
    "placement",
    "dtype",
    "redop",
    "root",
    "generation",
    "label",
    "ranks",
    "threads",
    "workgroups",
    "backend",
)
"""What readers least often set side by side comes first. Places always stay together."""


def op_charts(suite: Suite, ops: Sequence[str]) -> list[Chart]:
    """Each op's latency, then its bandwidth; and last the tests that have only one size."""
    metrics, rows = _charted(suite), []
    for op in ops:
        for ending, part in _parts(suite, _swept(suite.ops[op]), metrics[-1]):
            names = curve_names(part)
            drawn = (_line_chart(suite, _title(suite, op, m) + ending, m, part, names) for m in metrics)
            rows.append([chart for chart in drawn if chart])
    # Charts stand in pairs, which an op with only one would put out of step.
    charts = [chart for row in sorted(rows, key=lambda row: len(row) % 2) for chart in row]
    if bars := _bar_chart(suite, metrics[0]):
        charts.append(bars)
    return charts


def headline_chart(suite: Suite, unit: str) -> Chart | None:
    """Every curve if they fit, else the best configuration of each op. A bandwidth is in `unit`."""
    rates = [metric for metric in _charted(suite) if metric.better == "higher"]
    metric = next((m for m in rates if (suite.points[m.name] > 0).any()), suite.metrics[0])
    if metric.unit == suite.bandwidth_unit:
        metric = metric._replace(unit=unit)
    above_zero = set(suite.charted.index[suite.charted[metric.name] > 0].unique())
    curves = [curve for curve in _swept(suite.curves) if curve.number in above_zero]
    title = suite.page(metric)
    if len(curves) <= MAX_SERIES:
        return _line_chart(suite, title, metric, curves, curve_names(curves))
    ranked = _best_first(suite, curves, metric)
    best = cut([own[0] for own in grouped_by(ranked, lambda curve: curve.op).values()], MAX_SERIES, "ops")
    if best.total == 1:
        ending, picked = _best_to_worst(ranked)
        return _line_chart(suite, title + ending, metric, picked, curve_names(picked))
    title = best.titled(f"{title}: best of each op")
    return _line_chart(suite, title, metric, best.shown, [curve.op for curve in best.shown])


def _title(suite: Suite, op: str, metric: Column) -> str:
    """An op may itself be called 'latency'."""
    word = metric.title.lower()
    if op.lower() == word:
        return suite.page(metric)
    return op if word in op.lower() else f"{op} {word}"


def _charted(suite: Suite) -> list[Column]:
    """Bus bandwidth is the figure that compares across rank counts, so it stands for both."""
    has_bus = (suite.points["bus_bandwidth_gbs"] > 0).any()
    return [m for m in suite.metrics if m.name != ("bandwidth_gbs" if has_bus else "bus_bandwidth_gbs")]


def _swept(curves: Iterable[SweepCurve]) -> list[SweepCurve]:
    """A large group's median has a band, which covers its examples."""
    return [curve for curve in curves if curve.size_count > 1 and (curve.is_median or not curve.role)]


def _best_values(suite: Suite, metric: Column) -> dict[int, float]:
    """By the numbers of the curves that have one."""
    by_curve = suite.charted.groupby("curve")[metric.name]
    best = (by_curve.min() if metric.better == "lower" else by_curve.max()).dropna()
    return dict(zip(best.index, best, strict=True))


def _best_first(suite: Suite, curves: Sequence[SweepCurve], metric: Column) -> list[SweepCurve]:
    best = _best_values(suite, metric)
    return sorted(curves, key=lambda curve: metric.sign * best[curve.number] if curve.number in best else inf)


def _parts(suite: Suite, curves: list[SweepCurve], metric: Column) -> list[tuple[str, list[SweepCurve]]]:
    """Too many curves for one chart are split by one or two of their columns, which end the title."""
    if len(curves) <= len(PALETTE):
        return [("", curves)] if curves else []
    differing = varying(curves, _SPLIT_BY)
    for columns in (*combinations(differing, 1), *combinations(differing, 2)):
        parts = _split(curves, columns)
        if len(parts) <= _MAX_PARTS and all(len(part) <= MAX_SERIES for _, part in parts):
            return parts
    return [_best_to_worst(_best_first(suite, curves, metric))]


def _split(curves: list[SweepCurve], columns: Sequence[str]) -> list[tuple[str, list[SweepCurve]]]:
    parts = grouped_by(curves, lambda curve: tuple((column, curve.key[column]) for column in columns))
    return [(f": {described(dict(key)) or 'the others'}", part) for key, part in parts.items()]


def _best_to_worst(ranked: list[SweepCurve]) -> tuple[str, list[SweepCurve]]:
    picked = cut(ranked, MAX_SERIES, "curves, from best to worst", "evenly")
    return picked.titled(""), picked.shown


def _line_chart(
    suite: Suite, title: str, metric: Column, curves: list[SweepCurve], names: list[str]
) -> Chart | None:
    lines, scale = (
        [],
        GB_PER_S[suite.bandwidth_unit] / GB_PER_S[metric.unit] if metric.unit in GB_PER_S else 1,
    )
    for name, curve in zip(names, curves, strict=True):
        columns = [metric.name]
        if curve.is_median and len(curves) <= _MAX_BANDS:
            columns += [f"low {metric.name}", f"high {metric.name}"]
        own = suite.charted.index.slice_indexer(curve.number, curve.number)
        values = (suite.charted[column].to_numpy()[own] * scale for column in columns)
        lines.append(SizedLine(name, suite.charted["size"].to_numpy()[own], *values))
    return size_chart(title, suite.size_title, metric, lines)


def _bar_chart(suite: Suite, metric: Column) -> Chart | None:
    values = _best_values(suite, metric)
    curves = [curve for curve in suite.curves if curve.size_count == 1 and curve.number in values]
    if len(curves) < 2:
        return None
    worst = cut(
        sorted(curves, key=lambda c: -metric.sign * values[c.number]), SCREENFUL, "tests, worst first"
    )
    names = curve_names(worst.shown)
    bars = [Bar(name, values[curve.number]) for name, curve in zip(names, worst.shown, strict=True)]
    return bar_chart(worst.titled(suite.page(metric)), "Test", Axis(metric.header), bars)
