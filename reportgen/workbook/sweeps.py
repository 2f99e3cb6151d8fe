"""For each suite: a heatmap per metric, and charts per op."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import Any

from reportgen.model.schema import Column, text, whole
from reportgen.model.tables import SWEEPS
from reportgen.model.units import size_label
from reportgen.report.charts import fitted
from reportgen.report.contents import Contents
from reportgen.report.summary import anchor_of_test
from reportgen.report.sweep_charts import MAX_OPS_CHARTED, op_charts
from reportgen.report.sweeps import NO_SIZE, Curve, Suite, varying
from reportgen.workbook import theme
from reportgen.workbook.book import Book
from reportgen.workbook.sheet import Sheet, text_pixels

_SHARED_HEADER_SIZES = 48
"""Up to this many sizes in a suite, its ops share one frozen header."""
_SIZES_PER_BLOCK = 1_000
_MESSAGE_COLUMNS = 12
_SIZE_PIXELS = 58
_STATUS, _RUNS = text("status", "Status"), whole("runs", "Runs")
_SHORT_TITLES = {"workgroups": "WGs", "generation": "Table"}


def write(book: Book, contents: Contents) -> None:
    for suite in contents.suites:
        for metric in suite.metrics:
            _Heatmap(book, suite, metric).write()
        _write_charts(book, suite)


def _write_charts(book: Book, suite: Suite) -> None:
    charts = op_charts(suite)
    if not charts:
        return
    with Sheet(book, f"{suite.title} charts", "How each op scales with size") as sheet:
        cut = (
            f"The first {MAX_OPS_CHARTED} of {len(suite.ops):,} ops. "
            if len(suite.ops) > MAX_OPS_CHARTED
            else ""
        )
        shaped = any(curve.key["threads"] for curve in suite.curves)
        sheet.title(f"{suite.title} charts", cut + "Legends read workgroups x threads." * shaped)
        sheet.gap()
        sheet.charts(charts)


class _Heatmap:
    def __init__(self, book: Book, suite: Suite, metric: Column) -> None:
        self._book, self._suite, self._metric = book, suite, metric
        self._ops = {
            op: kept for op, curves in suite.ops.items() if (kept := self._with_something_to_show(curves))
        }
        curves = [curve for curves in self._ops.values() for curve in curves]
        self._sizes = self._sizes_of(curves)
        self._leading = _leading_columns(self._ops, curves)
        number = theme.CELL._replace(align="right", size=9)
        self._shades = [
            [book.format(number._replace(fill=fill, number_format=digits)) for digits in ("0.00", "#,##0")]
            for fill in (None, *theme.SHADES[1:])
        ]

    def _with_something_to_show(self, curves: list[Curve]) -> list[Curve]:
        return [c for c in curves if self._metric.name in c.values or (c.failures and not c.values)]

    def _sizes_of(self, curves: Sequence[Curve]) -> list[int]:
        return sorted({size for curve in curves for size in curve.values.get(self._metric.name, ())})

    def write(self) -> None:
        suite, metric = self._suite, self._metric
        answers = f"{metric.header} of every test at every size"
        with Sheet(self._book, suite.sheet(metric), answers) as sheet:
            repeats = " Repeats show their median." if _RUNS in self._leading else ""
            sheet.title(
                f"{suite.sheet(metric)} ({metric.unit}) by {suite.size_title.lower()}",
                f"{str(metric.better).capitalize()} is better. Within an op, each column's best is white; "
                f"the deeper the amber, the worse, up to 16 times.{repeats}",
            )
            shared = len(self._sizes) <= _SHARED_HEADER_SIZES
            if shared:
                self._write_header(sheet, self._sizes)
                sheet.freeze(len(self._leading))
            for op, curves in self._ops.items():
                sizes = self._sizes if shared else self._sizes_of(curves)
                for start in range(0, max(len(sizes), 1), _SIZES_PER_BLOCK):
                    self._write_block(sheet, op, curves, sizes[start : start + _SIZES_PER_BLOCK], not shared)

    def _write_header(self, sheet: Sheet, sizes: Sequence[int]) -> None:
        titles = [_SHORT_TITLES.get(column.name, column.title) for column in self._leading]
        titles += ["no size" if size == NO_SIZE else size_label(size) for size in sizes]
        for index, title in enumerate(titles):
            is_text = index < len(self._leading) and self._leading[index].kind == "text"
            style = theme.HEADER._replace(
                align="left" if is_text else "right", indent=is_text and index > 0, wrap=False
            )
            sheet.grid.write(sheet.row, index, title, style)
            sheet.widen(
                index,
                max(
                    text_pixels(title, style) + 12 + 8 * is_text, _SIZE_PIXELS * (index >= len(self._leading))
                ),
            )
        sheet.row += 1

    def _write_block(
        self, sheet: Sheet, op: str, curves: list[Curve], sizes: list[int], own_header: bool
    ) -> None:
        first = len(self._leading)
        for column in range(first + len(sizes)):
            sheet.grid.write(sheet.row, column, None if column else op, theme.BAND)
        sheet.row += 1
        if own_header:
            self._write_header(sheet, sizes)
        columns = {size: first + index for index, size in enumerate(sizes)}
        rows = [
            {s: v for s, v in curve.values.get(self._metric.name, {}).items() if s in columns}
            for curve in curves
        ]
        low, high = dict.fromkeys(sizes, inf), dict.fromkeys(sizes, 0.0)
        for by_size in rows:
            for size, value in by_size.items():
                if value < low[size]:
                    low[size] = value
                if value > high[size]:
                    high[size] = value
        for size, column in columns.items():
            sheet.widen(column, len(f"{high[size]:,.0f}") * 6.5 + 8)
        best = high if self._metric.better == "higher" else low
        for curve, by_size in zip(curves, rows, strict=True):
            self._write_leading(sheet, curve)
            sheet.grid.write_cells(
                sheet.row, [(columns[s], v, self._shade(v, best[s])) for s, v in by_size.items()]
            )
            if curve.failures and not curve.values:
                message = fitted(curve.failures[0]["message"] or "failed", _MESSAGE_COLUMNS * 10)
                style = theme.toned(theme.CELL, "bad")._replace(size=9, align="left", indent=1)
                sheet.grid.span(
                    sheet.row, first, first + max(len(sizes), _MESSAGE_COLUMNS) - 1, message, style
                )
            sheet.row += 1

    def _shade(self, value: float, best: float) -> Any:
        step = self._suite.steps.get(self._metric.name, 0.0)
        smaller, larger = (value, best) if value < best else (best, value)
        # A gap within the print rounding is none, and 0.00 is anything under half a step.
        index = (
            theme.shade_index(larger / max(smaller, step / 2, 1e-12)) if larger - smaller > step * 1.01 else 0
        )
        return self._shades[index][value >= 1000]

    def _write_leading(self, sheet: Sheet, curve: Curve) -> None:
        for failure in curve.failures:
            sheet.anchor(anchor_of_test(failure))
        status = curve.failures[0]["failure"].upper() if curve.failures else None
        values = {**curve.key, "status": status, "runs": curve.repeats or None}
        style = theme.toned(theme.CELL, "bad" if curve.failures else None)
        for index, column in enumerate(self._leading):
            value = values[column.name]
            if column.kind == "text":
                sheet.widen(index, _text_column_pixels(value or ""))
            sheet.grid.write(
                sheet.row,
                index,
                value,
                style._replace(align="left", indent=min(index, 1)) if column.kind == "text" else style,
            )


@lru_cache(maxsize=4096)
def _text_column_pixels(value: str) -> float:
    return min(text_pixels(value) + 18, 900)


def _leading_columns(ops: dict[str, list[Curve]], curves: Sequence[Curve]) -> list[Column]:
    """The test's shape, and whatever else varies within an op."""
    shape = {name for name in ("ranks", "workgroups", "threads") if any(curve.key[name] for curve in curves)}
    names = shape.union(*map(varying, ops.values())) | ({"folder"} & set(varying(curves)))
    order = ("folder", "label", *(name for name in SWEEPS.key if name != "label"), "generation")
    columns = [SWEEPS[name] for name in order if name in names] or [SWEEPS["source"]]
    columns += [_RUNS] if any(curve.repeats > 1 for curve in curves) else []
    return columns + ([_STATUS] if any(curve.failures for curve in curves) else [])
