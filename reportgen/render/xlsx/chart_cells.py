"""The cells that charts stand on: a table of their own sheet if it has their numbers, or else new ones."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from reportgen.model.charts import Chart, Series
from reportgen.render.look import TONE_INK
from reportgen.render.numbers import fitting_format, numbers_in
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.book import Book, Cells
from reportgen.render.xlsx.charts import SeriesCells, native_chart, range_columns
from reportgen.render.xlsx.fitting import lines_needed
from reportgen.render.xlsx.quick_worksheet import Value
from reportgen.render.xlsx.sheet import Sheet

CHART_DATA_ANSWERS = "The numbers that the charts draw"
_LABEL_PIXELS, _NUMBER_PIXELS = 260, 110


class _Column(NamedTuple):
    header: str
    values: Sequence[Value]


class ChartDrawer:
    """Puts in the charts and sparklines that sheets have left room for."""

    def __init__(self, book: Book) -> None:
        self._book = book

    @cached_property
    def data_sheet(self) -> Sheet:
        """For the charts of sheets whose columns are laid out for something else."""
        sheet = Sheet(self._book, "Chart data")
        sheet.prose(CHART_DATA_ANSWERS, theme.TITLE)
        sheet.prose("Change a number here, and its chart follows. An empty cell is a gap.", theme.REMARK)
        sheet.printing.rows, sheet.printing.footnote = sheet.row, ": not printed"
        return sheet

    @property
    def has_data_sheet(self) -> bool:
        return "data_sheet" in vars(self)

    def draw(self, sheet: Sheet) -> None:
        has_only_charts = bool(sheet.chart_spaces) and not sheet.widths
        if has_only_charts:
            sheet.printing.rows = sheet.row
            sheet.heading(CHART_DATA_ANSWERS)
        for space in sheet.chart_spaces:
            chart = space.chart
            if has_only_charts:
                cells = _write_points(sheet, chart.title, chart)
            else:
                caption = f"{sheet.grid.name}: {chart.title}"
                cells = _in_own_table(sheet, chart) or _write_points(self.data_sheet, caption, chart)
            drawn = native_chart(self._book, chart, cells, space.width, space.height)
            sheet.grid.add_chart(drawn, space.row, space.x, chart.description)
        if sheet.sparklines:
            self._draw_sparklines(sheet)

    def _draw_sparklines(self, sheet: Sheet) -> None:
        data, style = self.data_sheet, theme.BODY._replace(number_format="0.0%")
        data.gap()
        data.prose(f"{sheet.grid.name}: the bars in each row, from left to right", theme.CAPTION)
        data.widen(0, _LABEL_PIXELS)
        for row, column, label, line in sheet.sparklines:
            formats = [self._book.format(theme.BODY), *[self._book.format(style)] * len(line.values)]
            data.grid.write_cells(data.row, 0, [label, *line.values], formats, blanks=False)
            colour = theme.ACCENT_INK if line.tone == "neutral" else TONE_INK[line.tone]
            cells = Cells(data.grid.name, data.row, 1, line.values, down=False)
            sheet.grid.add_sparkline(row, column, cells, colour, line.reach)
            data.row += 1


def _in_own_table(sheet: Sheet, chart: Chart) -> list[SeriesCells]:
    """None, unless the sheet shows the chart's categories with every series alongside them."""
    if chart.kind == "scatter" or any(series.low for series in chart.series):
        return []
    for categories in _stretches(sheet, chart.categories):
        alongside = [
            next((cells for cells in _stretches(sheet, series.y) if cells.start == categories.start), None)
            for series in chart.series
        ]
        found = {cells.address: cells for cells in alongside if cells}
        if len(found) == len(chart.series):
            return [SeriesCells(None, categories, cells) for cells in found.values()]
    return []


def _stretches(sheet: Sheet, wanted: Sequence[Value]) -> Iterator[Cells]:
    """Wherever the sheet's tables hold these values, next to each other and in this order."""
    for line in sheet.table_lines:
        values = [value if value == value else None for value in line.values]
        for at in range(len(values) - len(wanted) + 1):
            if wanted and values[at] == wanted[0] and values[at : at + len(wanted)] == list(wanted):
                yield line.part(at, wanted)


def _write_points(sheet: Sheet, caption: str, chart: Chart) -> list[SeriesCells]:
    sheet.gap()
    if chart.kind == "scatter":
        return _write_scattered(sheet, caption, chart)
    ranges = [[_Column(*column) for column in range_columns(chart, series)] for series in chart.series]
    columns = [_Column(chart.x.title or "Name", chart.categories)]
    for series, own in zip(chart.series, ranges, strict=True):
        columns += [_Column(series.name or chart.y.title, series.y), *own]
    written = iter(_write_columns(sheet, f"{caption}. {chart.y.title}".rstrip(". "), columns))
    categories, cells = next(written), []
    for series, own in zip(chart.series, ranges, strict=True):
        values = next(written)
        name = values.part(-1, [series.name or chart.y.title])
        cells.append(SeriesCells(name, categories, values, [next(written) for _ in own]))
    return cells


def _write_scattered(sheet: Sheet, caption: str, chart: Chart) -> list[SeriesCells]:
    """A row for each point, with the series under one another."""
    headers = ["Series", chart.x.title, chart.y.title]
    if any(series.low for series in chart.series):
        headers += ["Range below", "Range above"]
    is_named = any(any(series.names or series.labels) for series in chart.series)
    parts = [_scattered(chart, series) for series in chart.series]
    columns = [
        _Column(header, [value for part in parts for value in part[at]]) for at, header in enumerate(headers)
    ]
    if is_named:
        columns.append(_Column("Point", [name for part in parts for name in part[-1]]))
    written, start, cells = _write_columns(sheet, caption, columns), 0, []
    for series, part in zip(chart.series, parts, strict=True):
        name, x, y, *ends = (written[at].part(start, part[at]) for at in range(len(headers)))
        cells.append(SeriesCells(name.part(0, [series.name]), x, y, ends if series.low else []))
        start += len(part[0])
    return cells


def _scattered(chart: Chart, series: Series) -> list[tuple[Value, ...]]:
    """Columns of one length: its name, x, y, the range below and above, and the points' names."""
    ends = [values for _, values in range_columns(chart, series)] or [(), ()]
    names = [series.name] * max(len(series.y), 1)
    rows = zip_longest(names, series.x, series.y, *ends, series.names or series.labels)
    return list(zip(*rows, strict=True))


def _write_columns(sheet: Sheet, caption: str, columns: Sequence[_Column]) -> list[Cells]:
    """A small table under a caption. Gives the cells below each header."""
    sheet.prose(caption, theme.CAPTION)
    formats = []
    for at, (header, values) in enumerate(columns):
        is_text = any(isinstance(value, str) for value in values)
        style = theme.BODY._replace(align="left" if is_text else "right", indent=int(is_text and at > 0))
        formats.append(sheet.book.format(style._replace(number_format=fitting_format(numbers_in(values)))))
        pixels = _NUMBER_PIXELS if at else _LABEL_PIXELS
        sheet.widen(at, pixels)
        sheet.set_height(lines_needed(header, pixels, theme.HEADER) * theme.LINE_PIXELS + 4)
        sheet.grid.write(sheet.row, at, header, theme.HEADER._replace(align=style.align, indent=style.indent))
    sheet.row += 1
    cells = [Cells(sheet.grid.name, sheet.row, at, column.values) for at, column in enumerate(columns)]
    for values in zip_longest(*(column.values for column in columns)):
        sheet.grid.write_cells(sheet.row, 0, values, formats, blanks=False)
        sheet.row += 1
    return cells
