"""A suite's key figures: its peak bandwidth and its lowest latency."""

from collections.abc import Iterator

import pandas as pd

from reportgen.kinds.disagreement import median_of
from reportgen.kinds.sweeps.curves import Suite
from reportgen.model.frames import rows_at, rows_of
from reportgen.model.names import sweep_name
from reportgen.model.repeats import repeats_disagree
from reportgen.model.schema import Column
from reportgen.model.summary import Figure
from reportgen.model.units import GB_PER_S, as_logged, size_label

_RATES = ("bus_bandwidth_gbs", "bandwidth_gbs", "msgs_per_s")
"""The first that has a number is quoted."""


def sweep_figures(suite: Suite) -> Iterator[Figure]:
    metrics = {metric.name: metric for metric in suite.metrics}
    for names, word in ((_RATES, "peak"), (("latency_us",), "lowest")):
        for metric in (metrics[name] for name in names if name in metrics):
            if (fit := _quotable(suite, metric)).notna().any():
                yield from _best(suite, fit, metric, word)
                break


def _quotable(suite: Suite, metric: Column) -> "pd.Series[float]":
    """An empty message moves nothing, so its time is no latency to boast of."""
    points = suite.points
    return points[metric.name].where((points[metric.name] > 0) & ~points["flagged"] & (points["size"] != 0))


def _best(suite: Suite, fit: "pd.Series[float]", metric: Column, word: str) -> Iterator[Figure]:
    points = suite.points
    [point] = rows_of(points.loc[[(metric.sign * fit).idxmin()]])
    if repeats_disagree(suite.spreads["spread"].get(point["curve"])):
        return
    [row] = rows_of(rows_at(suite.rows, [point["at"]]))
    value, scale, remark = point[metric.name], GB_PER_S.get(metric.unit, 1.0), ""
    peers = fit[(points["family"] == point["family"]) & (points["size"] == point["size"])].dropna()
    if len(peers) > 2:
        remark = f"; the best of {len(peers):,}, {_range(peers / scale)}"
    elif point["repeats"] > 1:
        remark = f"; the {median_of(point)}"
    where = sweep_name({**row, "label": row["test_label"]})
    if point["size"] > 0:
        where += f" at {size_label(point['size'])}"
    # Among like nodes the best is so by luck, and its name would be taken for a finding.
    if place := row["group_name" if len(peers) > 2 else "place_name"]:
        where += f", {place}"
    yield Figure(
        f"{suite.title} {word} {metric.title.lower()}",
        f"{as_logged(value / scale)} {metric.unit}",
        where + remark,
        suite.page(metric),
        number=value,
        unit=metric.unit,
        better=metric.better,
        suite=suite.title,
    )


def _range(values: "pd.Series[float]") -> str:
    return f"from {as_logged(values.min())} to {as_logged(values.max())}"
