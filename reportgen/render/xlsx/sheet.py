"""A sheet written from the top down, so that nothing lies over anything else."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from reportgen.model.blocks import Sparkline
from reportgen.model.charts import Chart
from reportgen.render.xlsx import theme
from reportgen.render.xlsx.book import Book, Cells, Place
from reportgen.render.xlsx.fitting import lines_needed, text_pixels
from reportgen.render.xlsx.printing import PrintPlan
from reportgen.render.xlsx.quick_worksheet import Value
from reportgen.render.xlsx.theme import COLUMN_PIXELS, LINE_PIXELS, PAGE_PIXELS, ROW_PIXELS, Style

_MOST_FROZEN_PIXELS = 640
_ROWS_UNDER_HEADING = 4


class ChartSpace(NamedTuple):
    chart: Chart
    row: int
    x: int
    width: int
    height: int


class Sheet:
    """Call `finish` once every sheet is written: prose needs the final widths, and links their targets."""

    def __init__(self, book: Book, name: str) -> None:
        self.book, self.grid, self.printing = book, book.grid(name), PrintPlan()
        self.row = 0
        """The next free row."""
        self.widths: dict[int, int] = {}
        self.chart_spaces: list[ChartSpace] = []
        self.sparklines: list[tuple[int, int, str, Sparkline]] = []
        """Each with its row, its column and the name of its row."""
        self.table_lines: list[Cells] = []
        """The rows and columns of its tables, on which its charts may stand."""
        self._heights: dict[int, int] = {}
        self._prose: list[tuple[int, str, Style, str]] = []
        self._links: list[tuple[int, Value, str]] = []
        self._introduction = range(0)
        """The latest heading, or other prose, and the prose and gaps straight after it."""

    def heading(self, text: str, anchor: str = "") -> None:
        self.gap()
        self.anchor(anchor)
        self._introduction = range(self.row, self.row)
        self.keep_together(_ROWS_UNDER_HEADING)
        self.prose(text, theme.HEADING)

    def prose(self, text: str, style: Style = theme.PROSE, link: str = "") -> None:
        if text:
            self._prose.append((self.row, text, style, link))
            self._pass_row()

    def gap(self, pixels: int = 12) -> None:
        self.set_height(pixels)
        self._pass_row()

    def _pass_row(self) -> None:
        self._introduction = range(self._introduced_from(), self.row + 1)
        self.row += 1

    def _introduced_from(self) -> int:
        return self._introduction.start if self._introduction.stop == self.row else self.row

    def anchor(self, name: str | None, ahead: int = 0) -> None:
        """Names the next row, for links. The first sheet to use a name keeps it."""
        if name:
            self.book.anchors.setdefault(name, Place(self.grid.name, self.row + ahead))

    def link(self, text: Value, anchor: str) -> None:
        """Makes the next row's first cell lead to an anchor."""
        self._links.append((self.row, text, anchor))

    def widen(self, column: int, pixels: float) -> None:
        self.widths[column] = max(self.widths.get(column, 0), ceil(pixels))

    def set_height(self, pixels: int, ahead: int = 0) -> None:
        """Makes the next row, or one so far ahead of it, at least so tall."""
        self._heights[self.row + ahead] = max(self._heights.get(self.row + ahead, 0), pixels)

    def freeze(self, columns: int) -> None:
        """Keeps everything down to the row just written in view, and repeats that row on each page."""
        self.printing.header_row = self.row - 1
        fits = sum(self.widths.get(column, 0) for column in range(columns)) <= _MOST_FROZEN_PIXELS
        self.grid.freeze(self.row, columns if fits else 0)

    def keep_together(self, rows: int) -> None:
        """The next rows print on one page, with the heading and prose that lead up to them."""
        self.printing.kept_together[self._introduced_from()] = self.row + rows

    def charts(self, charts: Sequence[Chart], across: int = 2, height: int = 340) -> None:
        """Leaves room for them. They are drawn once the cells that they stand on are known."""
        rows: list[list[Chart]] = []
        for chart in charts:
            if rows and len(rows[-1]) < across and not (chart.is_labelled or rows[-1][0].is_labelled):
                rows[-1].append(chart)
            else:
                rows.append([chart])
        for row in rows:
            width = PAGE_PIXELS // len(row)
            pixels = max(_chart_pixels(chart, width, height) for chart in row)
            for index, chart in enumerate(row):
                self.chart_spaces.append(ChartSpace(chart, self.row, index * width, width - 8, pixels))
            self.printing.has_charts = True
            count = ceil((pixels + 12) / ROW_PIXELS)
            self.keep_together(count)
            self.row += count

    def offer(self, first: int, lines: Sequence[Sequence[Value]], down: bool = True) -> None:
        """Lets charts stand on these columns, or this row, which begin in the next row."""
        for column, values in enumerate(lines, start=first):
            self.table_lines.append(Cells(self.grid.name, self.row, column, values, down))

    def finish(self) -> None:
        last, width = 0, self.widths.setdefault(0, COLUMN_PIXELS)
        while width + self.widths.get(last + 1, COLUMN_PIXELS) / 2 < PAGE_PIXELS:
            last += 1
            width += self.widths.setdefault(last, COLUMN_PIXELS)
        places = self.book.anchors
        for row, text, style, link in self._prose:
            lines = lines_needed(text, width, style)
            self.grid.span(row, 0, last, text, style._replace(wrap=lines > 1 or style.wrap), places.get(link))
            self._heights[row] = max(
                self._heights.get(row, 0), ceil(lines * LINE_PIXELS * style.size / 10) + 4
            )
        for row, value, link in self._links:
            if link in places:
                self.grid.span(row, 0, 0, value, theme.LINK_CELL, places[link])
        self.grid.set_sizes(self.widths, self._heights)
        widths = [self.widths.get(column, COLUMN_PIXELS) for column in range(max(self.widths) + 1)]
        self.printing.apply(
            self.grid, widths, [self._heights.get(row, ROW_PIXELS) for row in range(self.row)]
        )


def _chart_pixels(chart: Chart, width: int, height: int) -> int:
    """Taller for a long list of bars, and for a long legend."""
    bars = 110 + len(chart.categories) * (10 + 6 * len(chart.series)) if chart.kind == "bar" else 0
    entries = [text_pixels(series.name) + 40 for series in chart.series if series.in_legend] or [1]
    legend_lines = ceil(len(entries) / max(1, width // max(entries)))
    return max(height, bars) + LINE_PIXELS * (legend_lines - 1)
