"""The chart of a grid: lines along sizes, dates or numbers, and otherwise bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.model.bar_charts import Bar, across_the_page, bar_chart
from reportgen.model.blocks import Block, Charts
from reportgen.model.charts import MAX_SERIES, Axis, Chart, Series, fitted, log_axis
from reportgen.model.cutting import PAGEFUL, SCREENFUL, cut
from reportgen.model.grids import DATE, Grid, Key, is_size, table_blocks
from reportgen.model.schema import Column
from reportgen.model.size_charts import SizedLine, size_chart
from reportgen.model.units import figure, number_in, percent

_RANGE_FOR_A_LOG_AXIS = 100
_ROOM_FOR_A_REMARK = 1.35


def grid_blocks(grid: Grid) -> list[Block]:
    """Its chart, and then its tables."""
    return [*chart_blocks(grid_chart(grid)), *table_blocks(grid)]


def chart_blocks(chart: Chart | None) -> list[Charts]:
    return [across_the_page(chart)] if chart else []


def grid_chart(grid: Grid) -> Chart | None:
    """One number needs no chart."""
    if grid.chart == "none" or np.isfinite(grid.values).sum() < 2:
        return None
    across, down = _claim_to_x(grid.columns, grid.column_keys), _claim_to_x(grid.rows, grid.row_keys)
    if grid.chart == "bar" or not (grid.chart or across or down):
        return _bars(grid if len(grid.row_keys) > 1 else _transposed(grid))
    is_across = across >= down and len(grid.column_keys) > 1
    return _lines(grid if is_across else _transposed(grid))


def value_axis(metric: Column, values: Sequence[float]) -> Axis:
    if min(values) > 0 and max(values) > _RANGE_FOR_A_LOG_AXIS * min(values):
        return log_axis(metric.header, values)
    return Axis(metric.header, minimum=0 if min(values) >= 0 else None, number_format=_axis_format(metric))


def _claim_to_x(columns: Sequence[Column], keys: Sequence[Key]) -> int:
    """Lines run along dates before sizes, and along sizes before other numbers. Names have no claim."""
    if len(columns) != 1 or len(keys) < 2:
        return 0
    are_numbers = all(value is None or number_in(value) is not None for (value,) in keys)
    return 3 if columns[0].name == DATE else 2 if is_size(columns[0]) else int(are_numbers)


def _transposed(grid: Grid) -> Grid:
    place = {key: at for at, key in enumerate(grid.column_keys)}
    cells = {
        (column, row): grid.cells[row, column]
        for row, column in sorted(grid.cells, key=lambda k: place[k[1]])
    }
    return replace(
        grid, rows=grid.columns, columns=grid.rows, cells=cells, order=grid.row_keys, baseline=None
    )


def _lines(grid: Grid) -> Chart | None:
    """One for each row."""
    lines = cut(list(zip(grid.row_names, grid.values, strict=True)), MAX_SERIES, "lines")
    title, along = lines.titled(grid.title), _title_of(grid.columns)
    if len(grid.columns) == 1 and is_size(grid.columns[0]):
        sizes = np.array([size or 0 for (size,) in grid.column_keys])
        return size_chart(title, along, grid.metric, [SizedLine(name, sizes, y) for name, y in lines.shown])
    steps = cut(range(len(grid.column_keys)), PAGEFUL, keep="evenly").shown
    names = [", ".join(str(value) for value in key if value is not None) for key in grid.column_keys]
    series = [Series(fitted(name), values[list(steps)].tolist()) for name, values in lines.shown]
    if not (known := [value for line in series for value in line.y if value is not None]):
        return None
    return Chart(
        "line", title, Axis(along), value_axis(grid.metric, known), series, [names[at] for at in steps]
    )


def _bars(grid: Grid) -> Chart:
    """A group for each row. Of too many, those at both ends."""
    every = zip(grid.row_names, grid.values, grid.row_keys, strict=True)
    rows = cut([row for row in every if np.isfinite(row[1]).any()], SCREENFUL, "rows, from both ends", "ends")
    title, axis = rows.titled(grid.title), Axis(grid.metric.header, number_format=_axis_format(grid.metric))
    if len(grid.column_keys) == 1:
        in_words, bars = percent if _axis_format(grid.metric) else figure, []
        for name, [value], key in rows.shown:
            remark = grid.cells[key, grid.column_keys[0]].remark
            bars.append(Bar(name, value, f"{in_words(value)} {remark}".strip(), full_name=name))
        if any(cell.remark for cell in grid.cells.values()):
            axis = replace(axis, maximum=float(f"{np.nanmax(grid.values) * _ROOM_FOR_A_REMARK:.2g}"))
        return bar_chart(title, _title_of(grid.rows), axis, bars)
    # Groups of bars stand upright, or their chart would be pages tall.
    every_series = zip(grid.column_names, np.array([values for _, values, _ in rows.shown]).T, strict=True)
    series = cut(
        [Series(fitted(name), y.tolist()) for name, y in every_series if np.isfinite(y).any()],
        MAX_SERIES,
        "columns",
    )
    axis = replace(axis, minimum=0 if np.nanmin(grid.values) >= 0 else None)
    names = [fitted(name, 32) for name, *_ in rows.shown]
    return Chart("column", series.titled(title), Axis(_title_of(grid.rows)), axis, series.shown, names)


def _title_of(columns: Sequence[Column]) -> str:
    return ", ".join(column.title for column in columns)


def _axis_format(metric: Column) -> str:
    return "0%" if "%" in metric.number_format else ""
