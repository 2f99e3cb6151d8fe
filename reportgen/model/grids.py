"""A grid is one metric by rows and columns. Views, and the built-in pages like them, are drawn from one."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from reportgen.model.blocks import TONE, Block, Heatmap, HeatmapPart, Listing, Prose
from reportgen.model.schema import Column, Row, text
from reportgen.model.units import size_label
from reportgen.model.words import in_lower_case, in_natural_order

FAILED, DISAGREE = "failed", "repeats disagree"
"""What a cell says in place of a number."""
DATE, SIDE = "date", "side"
"""Keys that reach over the nights of an archive, and over the sides of a comparison."""

Key = tuple[Any, ...]


class Cell(NamedTuple):
    value: float | None
    results: int = 1
    """How many it was made from."""
    note: str | None = None
    """Why it has no value."""
    remark: str = ""
    """Follows the number at the end of its bar."""


@dataclass(frozen=True, eq=False)
class Grid:
    title: str
    metric: Column
    rows: Sequence[Column]
    columns: Sequence[Column]
    cells: dict[tuple[Key, Key], Cell]
    """By row and column. Rows are shown in order of appearance, and so are columns unless `order` says."""
    order: Sequence[Key] = ()
    baseline: Key | None = None
    """The column that the others are set against."""
    chart: Literal["bar", "line", "none"] | None = None
    remarks: Sequence[str] = ()

    @cached_property
    def row_keys(self) -> list[Key]:
        return list(dict.fromkeys(row for row, _ in self.cells))

    @cached_property
    def column_keys(self) -> list[Key]:
        return list(self.order or dict.fromkeys(column for _, column in self.cells))

    @cached_property
    def values(self) -> np.ndarray:
        """Shape: (rows, columns). NaN where there is no number."""
        rows, columns = (
            {key: at for at, key in enumerate(keys)} for keys in (self.row_keys, self.column_keys)
        )
        values = np.full((len(rows), len(columns)), np.nan)
        for (row, column), cell in self.cells.items():
            values[rows[row], columns[column]] = cell.value
        return values

    @property
    def row_names(self) -> list[str]:
        return [name_of(self.rows, key) or self.metric.title for key in self.row_keys]

    @property
    def column_names(self) -> list[str]:
        return [name_of(self.columns, key) or self.metric.header for key in self.column_keys]

    def as_rows(self) -> list[list[Any]]:
        """A header, and then a list of plain values for each row. A lone date stays a date."""
        names: list[Any] = self.column_names
        if [column.name for column in self.columns] == [DATE]:
            names = [date for (date,) in self.column_keys]
        table = [[*(_header(column) for column in self.rows), *names]]
        for row in self.row_keys:
            labels = [_plain(column, value) for column, value in zip(self.rows, row, strict=True)]
            cells = (self.cells.get((row, column), Cell(None)) for column in self.column_keys)
            table.append([*labels, *(cell.note or cell.value for cell in cells)])
        return table


def grid_of(
    title: str, metric: Column, results: Iterable[Row], rows: Sequence[Column], columns: Sequence[Column] = ()
) -> Grid:
    """From results that each have a cell of their own. One may have a `remark` for its bar."""
    cells = {}
    for result in results:
        row, column = (tuple(result[key.name] for key in keys) for keys in (rows, columns))
        cells[row, column] = Cell(result[metric.name], remark=result.get("remark", ""))
    return Grid(title, metric, rows, columns, cells)


class Viewing(Protocol):
    """What a template may ask of a report's results."""

    def value(self, table: str, metric: str, combine: str | None = None, **where: Any) -> float: ...

    def grid(self, title: str) -> Grid: ...

    def grid_of(self, **keys: Any) -> Grid: ...


def name_of(columns: Sequence[Column], key: Key) -> str:
    """'V100, CUDA'. A bare number gets its column's name: 'put, ranks 8'."""
    parts = []
    for column, value in zip(columns, key, strict=True):
        if value is not None:
            word = str(_plain(column, value))
            parts.append(f"{in_lower_case(column.title)} {word}".strip() if word.isdigit() else word)
    return ", ".join(parts) or ("Not named" if key else "")


def in_order(key: Key) -> list[Any]:
    """A sort key: numbers and dates by value, 'node2' before 'node10', and the unknown last."""
    return [
        (value is None, in_natural_order(value.lower()) if isinstance(value, str) else value) for value in key
    ]


def table_blocks(grid: Grid) -> Iterator[Block]:
    """The numbers; and with a baseline, their ratios to it."""
    labels = [text(f"row {at}", _header(column)) for at, column in enumerate(grid.rows)]
    number = grid.metric._replace(unit="", kind="float", number_format=_number_format(grid))
    numbers = [number._replace(name=f"column {at}", title=name) for at, name in enumerate(grid.column_names)]
    rows: list[Row] = []
    for values in grid.as_rows()[1:]:
        row = dict(zip((column.name for column in (*labels, *numbers)), values, strict=True))
        row |= {label.name: str(row[label.name]) for label in labels if row[label.name] is not None}
        rows.append(row | {TONE: "bad" if FAILED in values[len(labels) :] else None})
    if grid.columns:
        yield Prose(
            f"{grid.metric.header} by {' and '.join(c.title.lower() for c in grid.columns)}", "caption"
        )
    yield Listing([*labels, *numbers], rows, kept=[column.name for column in numbers])
    yield from (Prose(remark, "remark") for remark in grid.remarks)
    if grid.baseline is not None:
        yield from _ratios(grid, labels, [{label.name: row[label.name] for label in labels} for row in rows])


def heatmap_part(grid: Grid, speeds: np.ndarray) -> HeatmapPart:
    """`speeds` colour the cells."""
    rows = [dict(zip((column.name for column in grid.rows), key, strict=True)) for key in grid.row_keys]
    return HeatmapPart(grid.title, grid.column_names, rows, grid.values, speeds)


def _ratios_of(grid: Grid) -> np.ndarray:
    """Each value over its row's value in the baseline's column."""
    assert grid.baseline is not None
    base = grid.values[:, [grid.column_keys.index(grid.baseline)]]
    return np.asarray(grid.values / np.where(base > 0, base, np.nan))


def _ratios(grid: Grid, labels: Sequence[Column], rows: Sequence[Row]) -> Iterator[Block]:
    ratios = _ratios_of(grid)
    speeds = np.maximum(ratios, 1e-9) ** -grid.metric.sign if grid.metric.better else np.ones_like(ratios)
    colours = "; red is worse and blue better" if grid.metric.better else ""
    yield Prose(f"Ratio to {name_of(grid.columns, grid.baseline or ())}{colours}", "caption")
    yield Heatmap(labels, [HeatmapPart("", grid.column_names, rows, ratios, speeds)], "change", 2, '0.00"x"')


def is_size(column: Column) -> bool:
    return column.unit == "B" and column.kind == "int"


def _number_format(grid: Grid) -> str:
    """One for all columns, with three figures for the smallest number, within reason."""
    sizes = np.abs(grid.values[np.isfinite(grid.values) & (grid.values != 0)])
    if grid.metric.number_format or not len(sizes) or sizes.min() < 0.01:
        return grid.metric.number_format
    return "#,##0" if sizes.min() >= 100 else "#,##0.0" if sizes.min() >= 10 else "#,##0.00"


def _header(column: Column) -> str:
    return column.title if is_size(column) else column.header


def _plain(column: Column, value: Any) -> str | float | dt.date | None:
    return size_label(value) if is_size(column) and value is not None else value
