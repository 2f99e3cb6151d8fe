"""Explore: any two tests side by side, by formulas that Excel 2016, LibreOffice and Google Sheets all have.

Its numbers are on a second sheet, with a row for each test and a column for each metric and size. The
formulas compare names with '=', since a look-up would take '*' in one for a wildcard. SUMPRODUCT is what
makes all three programs work through a range. Each formula is written with its value, for previews.
"""

from collections.abc import Sequence
from math import isnan

import numpy as np

from reportgen.model.charts import Axis, Chart, Series
from reportgen.model.explorer import Explorer
from reportgen.model.units import size_label
from reportgen.render.look import MUTED
from reportgen.render.numbers import HEATMAP_FORMATS
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.book import Cells
from reportgen.render.xlsx.charts import SeriesCells, native_chart
from reportgen.render.xlsx.fitting import text_pixels
from reportgen.render.xlsx.quick_worksheet import Value
from reportgen.render.xlsx.sheet import Sheet

ANSWERS = "Any two tests side by side: pick them, and the metric"
DATA_ANSWERS = "The curves that Explore offers"
_NONE, _UNUSED, _NOTHING_TO_DRAW = "-", " ", "#N/A"
_TABLE_PIXELS = (130, 110, 110, 90)
_CHART_PIXELS = (720, 310)
_CHART_ROWS = 16
_FIRST_WORKING = 18
"""Columns S to Z, past the charts: each row's column of the data, its bytes, and each line's x and y."""
_WIDEST_NAME_PIXELS = 620
_DECADES_OF_BYTES = '[<1000]0" B";[<1000000]0," kB";#,##0,," MB"'
_HEADER = theme.HEADER._replace(align="right")
_CHOICE = theme.CELL._replace(fill=theme.TINT, bold=True, wrap=True, align="left", number_format="@")
_NUMBER = theme.BODY._replace(align="right", number_format="[<1000]{};{}".format(*HEATMAP_FORMATS))
_RATIO = _NUMBER._replace(number_format="[<0.1]0.000;0.00")
_WORKING = theme.BODY._replace(align="right", colour=MUTED, size=9)


def write_explore(sheet: Sheet, data: Sheet, explorer: Explorer) -> None:
    _write_data(data, explorer)
    sheet.prose("Explore", theme.TITLE)
    how = "Pick from the three lists. Results that failed validation or moved no data are left out."
    sheet.prose(f"{how} {explorer.remark}".strip(), theme.REMARK)
    for column, pixels in enumerate(_TABLE_PIXELS):
        sheet.widen(column, pixels)
    picks = _write_choices(sheet, explorer)
    sheet.gap()
    table = _Table(sheet, explorer, picks.row)
    table.write()
    _draw(sheet, explorer, picks, table)
    sheet.printing.columns = _FIRST_WORKING - 1


def _write_data(sheet: Sheet, explorer: Explorer) -> None:
    book = sheet.book
    sheet.prose(DATA_ANSWERS, theme.TITLE)
    sheet.prose("Repeats show their median. Explore's formulas read these cells.", theme.REMARK)
    sizes, top = list(explorer.sizes) * len(explorer.metrics), sheet.row
    headers: dict[str, Sequence[Value]] = {
        "metrics": ["Metric", *(metric.header for metric in explorer.metrics for _ in explorer.sizes)],
        "bytes": ["Bytes", *(max(size, 0) for size in sizes)],
        "sizes": [explorer.size_title, *map(_label, sizes)],
    }
    formats = [book.format(theme.HEADER), *[book.format(_HEADER._replace(number_format="0"))] * len(sizes)]
    for name, values in headers.items():
        sheet.grid.write_cells(sheet.row, 0, values, formats)
        book.define_name(f"explore_{name}", Cells(sheet.grid.name, sheet.row, 1, sizes, down=False).address)
        sheet.set_height(2 * theme.LINE_PIXELS if sheet.row == top else theme.ROW_PIXELS)
        sheet.row += 1
    longest = max(explorer.tests, key=len)
    sheet.widen(0, min(text_pixels(longest) + 24, _WIDEST_NAME_PIXELS))
    for column in range(len(sizes)):
        sheet.widen(column + 1, 100)
    sheet.freeze(1)
    numbers = explorer.values.reshape(len(explorer.tests), -1).T
    names = theme.BODY._replace(shrink=True)
    sheet.grid.write_columns(sheet.row, [explorer.tests, *numbers], [names, *[_NUMBER] * len(sizes)])
    tests = Cells(sheet.grid.name, sheet.row, 0, explorer.tests)
    book.define_name("explore_tests", tests.address)
    book.define_name("explore_values", tests._replace(column=1).widened(len(sizes)))
    sheet.printing.rows, sheet.printing.columns, sheet.printing.footnote = top, 8, ": not printed"


def _label(size: int) -> str:
    return size_label(size) if size >= 0 else "no size"


def _write_choices(sheet: Sheet, explorer: Explorer) -> Cells:
    """Gives the three cells. Beside each test, among the workings, is its row of the data."""
    book, grid = sheet.book, sheet.grid
    headers = [metric.header for metric in explorer.metrics]
    chosen = [explorer.tests[explorer.a], explorer.tests[explorer.b], headers[explorer.metric]]
    picks = Cells(grid.name, sheet.row, 1, chosen)
    for at, (label, name) in enumerate((("Test A", "a"), ("Test B", "b"), ("Metric", "metric"))):
        grid.write(sheet.row, 0, label, theme.CELL._replace(bold=True))
        grid.span(sheet.row, 1, 10, chosen[at], _CHOICE)
        grid.add_drop_down(sheet.row, 1, headers if name == "metric" else "=explore_tests")
        book.define_name(f"explore_{name}", picks.part(at, [chosen[at]]).address)
        if name != "metric":
            found = (
                f"=SUMPRODUCT((explore_tests=explore_{name})*(ROW(explore_tests)-MIN(ROW(explore_tests))+1))"
            )
            grid.write_formula(sheet.row, _FIRST_WORKING, found, (explorer.a, explorer.b)[at] + 1, _WORKING)
            grid.write(
                sheet.row, _FIRST_WORKING + 1, f"{label}'s row of the data", theme.BODY._replace(colour=MUTED)
            )
        sheet.set_height(34 if name != "metric" else 24)
        sheet.row += 1
    return picks


class _Table:
    """A row for each size that either test has, and as many unused ones as other tests could need."""

    def __init__(self, sheet: Sheet, explorer: Explorer, first_pick: int) -> None:
        self._sheet, self._explorer = sheet, explorer
        self._a, self._b = (f"INDEX(explore_values,$S${first_pick + n},0)" for n in (1, 2))
        self._pick_rows = first_pick + 1, first_pick + 2
        longest = int((~np.isnan(explorer.values)).sum(axis=2).max())
        self.length = max(min(2 * longest, len(explorer.sizes)), 1)
        self.top = sheet.row + 1
        picked = explorer.values[[explorer.a, explorer.b], explorer.metric]
        self._held = np.flatnonzero(~np.isnan(picked).all(axis=0)).tolist()
        self._bytes = [max(explorer.sizes[at], 0) for at in self._held]
        a, b = picked[:, self._held].tolist()
        self._lines = [a, b, [y / x if x > 0 else np.nan for x, y in zip(a, b, strict=True)]]
        self.points: list[tuple[Cells, Cells]] = []
        """The x and y of each line: A, B and their ratio."""

    def write(self) -> None:
        sheet, metric = self._sheet, self._explorer.metrics[self._explorer.metric].header
        sheet.grid.write(sheet.row, 0, self._explorer.size_title, _HEADER)
        for column, test in enumerate("AB", start=1):
            sheet.grid.write_formula(
                sheet.row, column, f'="{test}: "&explore_metric', f"{test}: {metric}", _HEADER
            )
        sheet.grid.write(sheet.row, 3, "Ratio, B / A", _HEADER)
        drawn = (f"{line}: drawn {axis}" for line in ("A", "B", "Ratio") for axis in "xy")
        for column, header in enumerate(("Column of the data", "Bytes", *drawn), start=_FIRST_WORKING):
            sheet.grid.write(sheet.row, column, header, _WORKING._replace(wrap=True, rule=MUTED))
            sheet.widen(column, 90)
        sheet.set_height(2 * theme.LINE_PIXELS + 6)
        sheet.row += 1
        for at in range(self.length):
            self._write_row(at)
        self.points = [self._write_points(line) for line in range(3)]

    def _write_row(self, at: int) -> None:
        explorer, row = self._explorer, self.top + at + 1
        is_held = f"(explore_metrics=explore_metric)*(ISNUMBER({self._a})+ISNUMBER({self._b})>0)"
        column = f"SUMPRODUCT(LARGE({is_held}*(COLUMN(explore_metrics)-1),SUMPRODUCT({is_held})-{at}))"
        shown = [f"INDEX(explore_sizes,1,$S{row})"]
        for pick in self._pick_rows:
            value = f"INDEX(explore_values,$S${pick},$S{row})"
            shown.append(f'IF(ISNUMBER({value}),{value},"{_NONE}")')
        shown.append(f'IF(AND(N(B{row})>0,ISNUMBER(C{row})),C{row}/B{row},"{_NONE}")')
        formulas = [f'=IF($S{row}=0,"{_UNUSED}",{formula})' for formula in shown]
        formulas.append(f"=IF(MIN($S${self._pick_rows[0]}:$S${self._pick_rows[1]})=0,0,IFERROR({column},0))")
        formulas.append(f"=IF($S{row}=0,0,INDEX(explore_bytes,1,$S{row}))")
        values: list[str | float] = [*[_UNUSED] * 4, 0, 0]
        if at < len(self._held):
            numbers = (_NONE if isnan(line[at]) else line[at] for line in self._lines)
            position = explorer.metric * len(explorer.sizes) + self._held[at] + 1
            values = [_label(explorer.sizes[self._held[at]]), *numbers, position, self._bytes[at]]
        columns = (0, 1, 2, 3, _FIRST_WORKING, _FIRST_WORKING + 1)
        styles = (_NUMBER, _NUMBER, _NUMBER, _RATIO, _WORKING, _WORKING)
        for cell in zip(columns, formulas, values, styles, strict=True):
            self._sheet.grid.write_formula(row - 1, *cell)

    def _write_points(self, line: int) -> tuple[Cells, Cells]:
        """A chart draws text as zero, so it gets only the positive points, and then the last one again."""
        grid, column = self._sheet.grid, _FIRST_WORKING + 2 + 2 * line
        sizes, values = (f"${c}${self.top + 1}:${c}${self.top + self.length}" for c in ("T", "BCD"[line]))
        is_drawn = f"ISNUMBER({values})*({values}>0)*({sizes}>0)"
        drawn = [(x, y) for x, y in zip(self._bytes, self._lines[line], strict=True) if x > 0 and y > 0]
        points = [drawn[min(at, len(drawn) - 1)] for at in range(self.length)] if drawn else []
        for at in range(self.length):
            x, y = points[at] if points else (_NOTHING_TO_DRAW, _NOTHING_TO_DRAW)
            row, count = self.top + at, f"SUMPRODUCT({is_drawn})"
            size = f"=IF({count}=0,NA(),SUMPRODUCT(LARGE({is_drawn}*{sizes},MAX({count}-{at},1))))"
            grid.write_formula(row, column, size, x, _WORKING)
            own = f"{'UWY'[line]}{row + 1}"
            grid.write_formula(row, column + 1, f"=SUMPRODUCT(--({sizes}={own}),{values})", y, _WORKING)
        xs, ys = zip(*points, strict=True) if points else ([None] * self.length,) * 2
        return Cells(grid.name, self.top, column, xs), Cells(grid.name, self.top, column + 1, ys)


def _draw(sheet: Sheet, explorer: Explorer, picks: Cells, table: _Table) -> None:
    """The axes have no limits and the series no points of their own, so that they follow what is picked."""
    a, b, metric = (picks.part(at, [value]) for at, value in enumerate(picks.values))
    ratio = Cells(sheet.grid.name, table.top - 1, 3, ["Ratio, B / A"])
    size = Axis(explorer.size_title, log=True, number_format=_DECADES_OF_BYTES)
    lines = [Series(name, ()) for name in "AB"]
    curves = Chart("scatter", "A and B", size, Axis("The metric", log=True), lines)
    ratios = Chart(
        "scatter",
        "B as a multiple of A",
        size,
        Axis("Ratio", minimum=0, number_format="0.00"),
        [Series("Ratio", (), colour=MUTED, in_legend=False)],
    )
    cells = [SeriesCells(name, *xy) for name, xy in zip((a, b, ratio), table.points, strict=True)]
    for at, (chart, own, y_title) in enumerate(((curves, cells[:2], metric), (ratios, cells[2:], None))):
        drawn = native_chart(sheet.book, chart, own, *_CHART_PIXELS, y_title)
        row = table.top + at * _CHART_ROWS
        sheet.grid.add_chart(drawn, row, sum(_TABLE_PIXELS) + 20, chart.description)
    sheet.row += max(table.length, 2 * _CHART_ROWS)
