"""A chart of some lines against a size in bytes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from reportgen.model.arrays import Flags, Floats, Ints
from reportgen.model.charts import Axis, Chart, Series, fitted, log_axis
from reportgen.model.cutting import PAGEFUL, cut
from reportgen.model.schema import Column
from reportgen.model.units import size_label

_INVISIBLE = 0.02
"""On a linear axis, a value under this share of the largest lies on the axis."""


class SizedLine(NamedTuple):
    name: str
    sizes: Ints
    values: Floats
    low: Floats | None = None
    high: Floats | None = None
    """With `low`, the range around each value."""


def size_chart(title: str, size_title: str, metric: Column, lines: Sequence[SizedLine]) -> Chart | None:
    """Times get a log axis, and so do rates if a linear one would hide a quarter of their points."""
    drawn = [_where(line, (line.sizes > 0) & ~np.isnan(line.values)) for line in lines]
    sizes = sorted({size for line in drawn for size in line.sizes.tolist()})
    if len(sizes) < 2:
        return None
    values = np.concatenate(
        [a for line in drawn for a in (line.values, line.low, line.high) if a is not None]
    )
    positive = values[values > 0]
    if not len(positive):
        return None
    y = Axis(metric.header, minimum=0)
    if metric.better == "lower" or np.mean(values < _INVISIBLE * positive.max()) > 1 / 4:
        y = log_axis(metric.header, (positive.min(), positive.max()))
    grid = _evenly_spaced(sizes)
    every = (_series(line, grid, y.log) for line in drawn if len(line.sizes))
    series = [one for one in every if one.y]
    if grid:
        return Chart("line", title, Axis(size_title), y, series, [size_label(size) for size in grid])
    return Chart("scatter", title, log_axis(f"{size_title} (B)", sizes), y, series)


def on_like_axes(charts: Sequence[Chart | None]) -> list[Chart | None]:
    """Where one chart of lines has a log axis, so do its neighbours that are in the same unit."""

    def unit(chart: Chart) -> str:
        return chart.y.title.rpartition("(")[2]

    logarithmic = {unit(chart) for chart in charts if chart and chart.y.log}
    return [on_log_axis(chart) if chart and unit(chart) in logarithmic else chart for chart in charts]


def on_log_axis(chart: Chart) -> Chart:
    if chart.y.log or chart.has_bars:
        return chart

    def positive(values: Sequence[float | None]) -> list[float | None]:
        return [value if value and value > 0 else None for value in values]

    series = [replace(s, y=positive(s.y), low=positive(s.low), high=positive(s.high)) for s in chart.series]
    values = [value for s in series for value in (*s.y, *s.low, *s.high) if value]
    return replace(chart, y=log_axis(chart.y.title, values), series=series) if values else chart


def _where(line: SizedLine, wanted: Flags) -> SizedLine:
    low, high = (None if ends is None else ends[wanted] for ends in (line.low, line.high))
    return SizedLine(line.name, line.sizes[wanted], line.values[wanted], low, high)


def _series(line: SizedLine, grid: list[int] | None, is_log: bool) -> Series:
    """At the sizes of the grid, or else at its own. A log axis has no place for zero."""
    own = line.sizes[line.values > 0] if is_log else line.sizes
    x = grid or cut(own.tolist(), PAGEFUL, keep="evenly").shown

    def at_x(values: Floats | None) -> list[float | None]:
        if values is None:
            return []
        pairs = zip(line.sizes.tolist(), values.tolist(), strict=True)
        by_size = {size: value for size, value in pairs if value > 0 or not is_log}
        return [by_size.get(size) for size in x]

    return Series(
        fitted(line.name), at_x(line.values), () if grid else x, low=at_x(line.low), high=at_x(line.high)
    )


def _evenly_spaced(sizes: list[int]) -> list[int] | None:
    """The steps of a line chart, with missing doublings put in; None for sizes off any grid."""
    if len({later / size for size, later in pairwise(sizes)}) == 1:
        return sizes
    doublings = [sizes[0] << step for step in range((sizes[-1] // sizes[0]).bit_length())]
    return doublings if set(sizes) <= set(doublings) else None
